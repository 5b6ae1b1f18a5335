//! The walk of the simplifier: down the dominator tree, past the blocks that constant branches have cut off.

use smallvec::SmallVec;
use stepwell_dialects::Constants;
use stepwell_ir::{Block, Body, Cfg, Edge, Loc, Op, Region, Result, Rewrite, Traits};

use super::Simplifier;
use super::table::ValueTable;
use crate::analysis::{Assumptions, Facts};
use crate::{Function, OptLevel};

/// How much a [`Simplifier`] does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Effort {
    /// It keeps each constant once, and uses known bits only to find constants.
    Build,
    /// It merges equal ops, and knows no bits.
    Merge,
    /// In simplified code: it simplifies only new ops and those whose operands change, and knows no bits of the rest.
    Local,
    /// As `Local`, but with known bits, and new integer and pointer ops merge with old ones.
    Update,
    /// It does everything, and learns from the branches that lead to a block.
    Simplify,
}

impl Effort {
    /// The effort of a pass that has to run at every level.
    pub fn of(function: &Function<'_>) -> Self {
        if function.env.options.opt_level == OptLevel::None { Self::Build } else { Self::Simplify }
    }
}

trait Visit: FnMut(&mut Simplifier<'_>, Op) -> Result<Rewrite> {}
impl<F: FnMut(&mut Simplifier<'_>, Op) -> Result<Rewrite>> Visit for F {}

/// Simplifies a function. `visit` sees each op of its own blocks first, with its operands resolved, and may replace it
/// with what it builds. It must not add blocks. Dead ops are left for [`clean_up`](super::clean_up).
pub fn sweep(
    function: &mut Function<'_>,
    effort: Effort,
    mut visit: impl FnMut(&mut Simplifier<'_>, Op) -> Result<Rewrite>,
) -> Result<()> {
    let (facts, entry, extra_rules) = (Facts::empty(function), function.body.entry(), &function.env.options.rules[..]);
    let ops = function.body.blocks(Body::ROOT).iter().map(|&block| function.body.ops(block).len()).sum();
    let mut simplifier = Simplifier {
        table: ValueTable::new(function.body, if effort == Effort::Local { ops / 4 } else { ops }),
        body: function.body.take(),
        target: function.env.target,
        layout: function.layout,
        fired: None,
        effort,
        extra_rules,
        extra_slots: extra_rules.iter().fold(0, |slots, set| slots | set.slots),
        facts,
        constants: Vec::with_capacity(ops.min(256) / 4),
        ops: Vec::with_capacity(ops.min(256)),
        block: entry,
        loc: Loc::UNKNOWN,
        depth: 0,
    };
    let outcome = region(&mut simplifier, Body::ROOT, &mut visit);
    simplifier.body.ops_mut(entry).splice(..0, simplifier.constants);
    *function.body = simplifier.body;
    outcome
}

#[inline(never)]
pub(super) fn nested_regions(s: &mut Simplifier<'_>, op: Op, traits: Traits) {
    let (block, loc) = (s.block, s.loc);
    for nested in s.body.regions(op) {
        if traits.contains(Traits::RECURSIVE_EFFECTS) {
            region(s, nested, &mut |_: &mut Simplifier<'_>, _| Ok(Rewrite::Keep)).expect("only a visitor fails");
            continue;
        }
        // The region may be isolated from the values around it, so nothing moves in or out.
        let blocks: Vec<Block> =
            s.body.region_tree(nested).into_iter().flat_map(|region| s.body.blocks(region)).copied().collect();
        blocks
            .into_iter()
            .for_each(|block| s.body.ops(block).to_vec().into_iter().for_each(|op| _ = s.body.resolve_operands(op)));
    }
    (s.block, s.loc) = (block, loc);
}

fn region(s: &mut Simplifier<'_>, region: Region, visit: &mut impl Visit) -> Result<()> {
    match *s.body.blocks(region) {
        [] => Ok(()),
        [only] => {
            block(s, only, visit)?;
            s.table.set_dominates(only, false);
            Ok(())
        }
        _ => graph(s, region, visit),
    }
}

fn graph(s: &mut Simplifier<'_>, region: Region, visit: &mut impl Visit) -> Result<()> {
    let cfg = s.body.graph_of(region);
    let dominators = cfg.dominators();
    let (mut path, mut assumed) = (Vec::<Block>::new(), Assumptions::default());
    // By number: whether a block's turn has come, and the edges to it from blocks that were swept.
    let mut had_turn = vec![false; cfg.order().len()];
    let mut walked: Vec<SmallVec<[Edge; 2]>> = vec![SmallVec::new(); cfg.order().len()];
    let mut swept = Vec::with_capacity(cfg.order().len());
    for this in cfg.preorder() {
        let parent = dominators.parent(&cfg, this);
        let pending: SmallVec<[Edge; 2]> =
            cfg.predecessors(this).iter().copied().filter(|edge| !had_turn[cfg.number(edge.from)]).collect();
        had_turn[cfg.number(this)] = true;
        let walked_here = std::mem::take(&mut walked[cfg.number(this)]);
        let is_natural = pending.iter().all(|edge| dominators.dominates(&cfg, this, edge.from));
        let is_cut_off =
            |parent| walked_here.is_empty() && is_natural || !path.iter().rev().any(|&block| block == parent);
        if parent.is_some_and(is_cut_off) {
            continue;
        }
        while let Some(left) = path.pop_if(|last| Some(*last) != parent) {
            s.table.set_dominates(left, false);
            assumed.leave(&mut s.facts, left);
        }
        path.push(this);
        // An op that no dialect defines passes arguments in a way that we cannot see.
        let arg_count = s.body.block_args(this).len();
        let is_natural =
            is_natural && walked_here.iter().chain(&pending).all(|edge| edge.args(&s.body).len() == arg_count);
        if let (Effort::Simplify, true, &[edge]) = (s.effort, is_natural, &walked_here[..]) {
            assumed.enter(&mut s.facts, &s.body, this, edge);
        }
        if !matches!(s.effort, Effort::Merge | Effort::Local) && is_natural {
            s.facts.record_arguments(&s.body, this, &walked_here, &pending);
        }
        if s.effort == Effort::Simplify && is_natural {
            forward_sole_values(s, this, &walked_here, &pending);
        }
        block(s, this, visit)?;
        swept.push(this);
        for (index, successor) in (0..).zip(s.body.block_successors(this)) {
            walked[cfg.number(successor.block)].push(Edge { from: this, index });
        }
    }
    for left in path.into_iter().rev() {
        s.table.set_dominates(left, false);
        assumed.leave(&mut s.facts, left);
    }
    if swept.len() != s.body.blocks(region).len() {
        let reachable = Cfg::reverse_postorder(&s.body, region);
        Cfg::drop_blocks_outside(&mut s.body, region, &reachable);
    }
    Ok(())
}

/// Replaces each argument that only ever has one value. It stays in the block's list, unused.
fn forward_sole_values(s: &mut Simplifier<'_>, block: Block, walked: &[Edge], pending: &[Edge]) {
    for index in 0..s.body.block_args(block).len() {
        let arg = s.body.block_args(block)[index];
        let mut values = walked
            .iter()
            .chain(pending)
            .map(|edge| s.body.resolve(edge.args(&s.body)[index]))
            .filter(|&value| value != arg);
        let Some(first) = values.next().filter(|_| !walked.is_empty()) else { continue };
        let is_constant = s.body.const_bits(first).is_some();
        let is_same = |value| value == first || is_constant && s.body.const_bits(value) == s.body.const_bits(first);
        if values.all(is_same) {
            let unused = s.body.add_block_arg(block, s.body.ty(arg));
            s.body.block_args_mut(block).swap_remove(index);
            debug_assert_eq!(s.body.block_args(block)[index], unused);
            s.body.replace_value(arg, first);
        }
    }
}

fn block(s: &mut Simplifier<'_>, block: Block, visit: &mut impl Visit) -> Result<()> {
    s.table.set_dominates(block, true);
    s.block = block;
    let (mut ops, first) = (std::mem::take(s.body.ops_mut(block)), s.ops.len());
    for op in ops.drain(..) {
        s.loc = s.body.loc(op);
        let is_changed = s.body.resolve_operands(op);
        let outcome = match visit(s, op)? {
            Rewrite::Keep if !is_changed && matches!(s.effort, Effort::Local | Effort::Update) => s.place_unchanged(op),
            Rewrite::Keep => s.rewrite(op),
            replaced => replaced,
        };
        if let Rewrite::With(value) = outcome {
            s.body.replace_value(s.body.result(op), value);
        }
    }
    ops.extend(s.ops.drain(first..));
    *s.body.ops_mut(block) = ops;
    Ok(())
}
