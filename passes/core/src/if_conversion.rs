//! Runs the few cheap ops of a branch's sides whichever way it goes, and picks their results with selects.
//!
//! A branch costs several instructions on a GPU, and when lanes disagree both sides run anyway. An edge that decides
//! the next branch goes past it.

use smallvec::SmallVec;
use stepwell_dialects::{Constants, Emit, arith, cf, math};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Builder, Cfg, Op, Result, Value};

use crate::{Function, Pass, control_flow};

/// Turns small branches into selects.
pub static IF_CONVERT: Pass = Pass::function("if-convert", "Replace branches around a few cheap ops by selects", run);

/// The most ops and selects that take the place of a branch.
const MAX_COST: usize = 8;

type Args = SmallVec<[Value; 8]>;

/// One way out of a branch.
struct Side {
    /// The block that only this edge leads to, if its ops can run early.
    own: Option<Block>,
    join: Block,
    args: Args,
}

fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if !body.may_hold(&[cf::CondBr]) {
        return Ok(());
    }
    let cfg = body.graph();
    let order = cfg.order();
    let mut entries = vec![0u32; body.block_count()];
    order.iter().for_each(|&block| entries[block.index()] = cfg.predecessors(block).len() as u32);
    let mut changed = false;
    // From the end, so that inner branches go first.
    for &block in order.iter().rev() {
        changed |= flatten(body, block, &mut entries).or_else(|| merge_conditions(body, block, &mut entries)).is_some();
    }
    let mut uses = None;
    for &block in &order[1..] {
        changed |= thread(body, &cfg, block, &mut uses).is_some();
    }
    if changed {
        control_flow::simplify(body);
    }
    Ok(())
}

fn is_cheap(body: &Body, op: Op) -> bool {
    let is_long = matches!(body.opcode(op), arith::DivF | arith::RemF)
        || body.opcode(op).slot() == math::SLOT && !matches!(body.opcode(op), math::AbsF | math::AbsI | math::Fma);
    body.traits(op).is_speculatable() && !is_long && body.results(op).all(|result| !body.ty(result).is_vector())
}

/// The ops of a block before its terminator, if they are few and cheap and only one edge leads there.
fn early_ops<'a>(body: &'a Body, block: Block, entries: &[u32]) -> Option<&'a [Op]> {
    let (_, ops) =
        body.ops(block).split_last().filter(|_| entries[block.index()] == 1 && body.block_args(block).is_empty())?;
    (ops.len() <= MAX_COST && ops.iter().all(|&op| is_cheap(body, op))).then_some(ops)
}

/// Moves the ops of `from` to the end of `block`, which has lost its terminator.
fn absorb(body: &mut Body, block: Block, from: Block) {
    let count = body.ops(from).len() - 1;
    let ops: Vec<Op> = body.ops_mut(from).drain(..count).collect();
    body.ops_mut(block).extend(ops);
}

fn flatten(body: &mut Body, block: Block, entries: &mut [u32]) -> Option<()> {
    let op = body.terminator(block);
    let condition = body.view::<cf::CondBr>(op).filter(|branch| !branch.hints.no_unroll)?.condition;
    let side = |index: usize, looks_through: bool| {
        let target = body.successors(op)[index].block;
        let jump = Some(body.terminator(target)).filter(|&jump| {
            looks_through
                && body.opcode(jump) == cf::Br
                && body.raw_props(jump) == 0
                && early_ops(body, target, entries).is_some()
        });
        let (edge, index) = jump.map_or((op, index), |jump| (jump, 0));
        Side {
            own: jump.map(|_| target),
            join: body.successors(edge)[index].block,
            args: body.successor_args(edge, index).into(),
        }
    };
    let sides = [side(0, true), side(1, true)];
    let differing = sides[0]
        .args
        .iter()
        .zip(&sides[1].args)
        .filter(|(a, b)| a != b)
        .map(|(&value, _)| body.ty(value).lanes().unwrap_or(1) as usize);
    let cost = sides.iter().filter_map(|side| side.own).map(|own| body.ops(own).len() - 1).sum::<usize>()
        + differing.sum::<usize>();
    if sides[0].join != sides[1].join || cost > MAX_COST {
        return None;
    }
    body.ops_mut(block).pop();
    sides.iter().filter_map(|side| side.own).for_each(|own| absorb(body, block, own));
    let mut b = Builder { loc: body.loc(op), body, block };
    let args: Args = sides[0]
        .args
        .iter()
        .zip(&sides[1].args)
        .map(|(&yes, &no)| if yes == no { yes } else { b.select(condition, yes, no) })
        .collect();
    b.jump(sides[0].join, &args);
    entries[sides[0].join.index()] -= 1;
    Some(())
}

/// `if (a) { if (b) inner }` as `if (a & b) inner`, where both tests otherwise go to one block with the same values.
fn merge_conditions(body: &mut Body, block: Block, entries: &mut [u32]) -> Option<()> {
    const MAX_OPS: usize = 3;
    let outer = body.terminator(block);
    let first = body.view::<cf::CondBr>(outer)?;
    let edge = |op, index: usize| (body.successors(op)[index].block, Args::from(body.successor_args(op, index)));
    let (taken, own, inner, onwards) = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(taken, onwards)| {
        let own = body.successors(outer)[taken].block;
        let inner = Some(body.terminator(own)).filter(|&inner| own != block && body.opcode(inner) == cf::CondBr)?;
        (early_ops(body, own, entries)?.len() <= MAX_OPS && edge(outer, 1 - taken) == edge(inner, 1 - onwards))
            .then_some((taken, own, inner, onwards))
    })?;
    let (inside, outside, second) = (edge(inner, onwards), edge(outer, 1 - taken), body.operand(inner, 0));
    body.ops_mut(block).pop();
    absorb(body, block, own);
    let mut b = Builder { loc: body.loc(outer), body, block };
    let [first, second] = [(first.condition, taken), (second, onwards)]
        .map(|(condition, index)| if index == 0 { condition } else { b.not(condition) });
    let both = b.and(first, second);
    let branch = b.branch_if(both, (inside.0, &inside.1), (outside.0, &outside.1));
    body.set_opcode(branch, cf::CondBr, body.raw_props(outer) | body.raw_props(inner));
    entries[outside.0.index()] -= 1;
    Some(())
}

/// Takes the edges that pass a constant to a block that only tests it straight to where they end up, as after `a && b`.
fn thread(body: &mut Body, cfg: &Cfg, block: Block, uses: &mut Option<Vec<u32>>) -> Option<()> {
    let (&[test], &[arg]) = (body.ops(block), body.block_args(block)) else { return None };
    let is_join = cfg.predecessors(block).iter().all(|edge| cfg.number(edge.from) < cfg.number(block));
    body.view::<cf::CondBr>(test).filter(|branch| is_join && branch.condition == arg && !branch.hints.no_unroll)?;
    let mut is_changed = false;
    for edge in cfg.predecessors(block) {
        // Flattening may have replaced the branch since the graph was built.
        let (op, index) = (body.terminator(edge.from), edge.index as usize);
        let passed = body
            .successors(op)
            .get(index)
            .filter(|next| next.block == block && body.opcode(op) != cf::Switch)
            .map(|_| edge.args(body)[0]);
        let Some(holds) = passed.and_then(|passed| body.const_bits(passed)) else { continue };
        if uses.get_or_insert_with(|| body.use_counts())[arg.index()] == 1 {
            body.edit_successors(op, |body, other, target, args| {
                if other == index {
                    let side = usize::from(holds == 0);
                    (*target, *args) = (body.successors(test)[side].block, body.successor_args(test, side).into());
                }
            });
            is_changed = true;
        }
    }
    is_changed.then_some(())
}
