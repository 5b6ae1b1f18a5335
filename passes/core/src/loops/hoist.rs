//! Moves each op out of all the loops that its operands do not change in.
//!
//! A load moves out of one loop, if every round runs it and the loop cannot write what it reads.

use std::cell::OnceCell;

use stepwell_dialects::arith::{Overflow, Wrap};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{arith, ptr};
use stepwell_ir::entity::{EntityRef, SecondaryMap};
use stepwell_ir::{Block, Body, Cfg, Graph, Op, Traits, Value};

use crate::Function;
use crate::analysis::{Loop, Loops, Pointers, Writes};

/// What hoisting found out, for further work on the same loops.
pub struct Hoisted {
    /// As in [`Hoister`].
    pub positions: SecondaryMap<Value, u32>,
    /// By value, from before any change.
    pub uses: Vec<u32>,
    /// By loop, where one was needed.
    pub preheaders: Vec<Option<Block>>,
    /// It knows nothing if no load needed it.
    pub pointers: Pointers,
}

struct Hoister<'g> {
    cfg: &'g Graph,
    /// Twice the place in the loops' order of the block that defines each value; zero outside all loops. An op that
    /// leaves a loop counts as just before its header.
    positions: SecondaryMap<Value, u32>,
    uses: Vec<u32>,
    /// By loop: the ops that leave it.
    hoisted: Vec<Vec<Op>>,
    /// With what each loop writes. Only a load from an invariant address needs them.
    pointers: OnceCell<(Pointers, Vec<Writes>)>,
}

pub fn hoist(function: &mut Function<'_>, cfg: &Graph) -> Hoisted {
    let (loops, mut positions) = (cfg.loops(), SecondaryMap::new());
    positions.resize(function.body.value_count());
    let mut hoister = Hoister {
        cfg,
        positions,
        uses: function.body.use_counts(),
        hoisted: vec![Vec::new(); loops.iter().len()],
        pointers: OnceCell::new(),
    };
    // The loops around the block, outermost first, each with the position of its header.
    let (mut around, mut left) = (Vec::<(Loop, u32)>::new(), Vec::new());
    for (position, &block) in (0..).step_by(2).zip(loops.order()) {
        while around.pop_if(|last| !loops.contains(cfg, last.0, block)).is_some() {}
        around.extend(loops.headed_by(cfg, block).map(|this| (this, position)));
        if !around.is_empty() && hoister.visit(function, block, position, &around) {
            left.push((block, position));
        }
    }
    let body = &mut *function.body;
    for (block, position) in left {
        let mut ops = std::mem::take(body.ops_mut(block));
        ops.retain(|&op| body.results(op).all(|result| hoister.positions[result] == position));
        *body.ops_mut(block) = ops;
    }
    let mut preheaders = vec![None; loops.iter().len()];
    for (this, ops) in loops.iter().zip(std::mem::take(&mut hoister.hoisted)).filter(|(_, ops)| !ops.is_empty()) {
        let before = *preheaders[this.index()].insert(super::preheader(body, cfg, loops, this));
        let end = body.ops(before).len() - 1;
        body.ops_mut(before).splice(end..end, ops);
    }
    let Hoister { positions, uses, pointers, .. } = hoister;
    Hoisted { positions, uses, preheaders, pointers: pointers.into_inner().map(|known| known.0).unwrap_or_default() }
}

impl Hoister<'_> {
    /// Notes the ops that leave a block, and says whether any does.
    fn visit(&mut self, function: &mut Function<'_>, block: Block, position: u32, around: &[(Loop, u32)]) -> bool {
        let (loops, (innermost, start)) = (self.cfg.loops(), around[around.len() - 1]);
        function.body.block_args(block).iter().for_each(|&arg| self.positions[arg] = position);
        let (mut runs_first, mut is_left) = (position == start, false);
        for index in 0..function.body.ops(block).len() {
            let (op, positions) = (function.body.ops(block)[index], &self.positions);
            let (is_invariant, is_local) = (|value| positions[value] < start, |value| positions[value] == position);
            for op in regroup(function.body, op, &self.uses, is_invariant, is_local).into_iter().chain([op]) {
                let (body, traits) = (&*function.body, function.body.traits(op));
                let last = body.operands(op).iter().fold(0, |last, &operand| self.positions[operand].max(last));
                let is_unwritten = |access: MemoryOp| {
                    let (pointers, writes) = self.pointers.get_or_init(|| writes_by_loop(function, self.cfg, loops));
                    let writes = &writes[innermost.index()];
                    !writes.synchronises && !writes.may_touch(&pointers.place(function, &access), body)
                };
                let leaves = || match MemoryOp::of(body, op).filter(|_| body.opcode(op) == ptr::Load) {
                    Some(load) => load.access.is_plain() && (load.access.invariant || is_unwritten(load)),
                    None => traits & (Traits::PURE | Traits::CONVERGENT) == Traits::PURE,
                };
                let left = match traits.is_speculatable() {
                    _ if last >= start || body.results(op).len() == 0 => None,
                    true => around.get(around.partition_point(|&(_, start)| start <= last)),
                    false => around.last().filter(|_| runs_first && leaves()),
                };
                runs_first &= !traits.may_write() || traits.contains(Traits::ARGUMENT_MEMORY);
                body.results(op).for_each(|result| self.positions[result] = left.map_or(position, |left| left.1 - 1));
                is_left |= left.inspect(|(this, _)| self.hoisted[this.index()].push(op)).is_some();
            }
        }
        is_left
    }
}

/// Turns `(varying + a) + b` into `varying + (a + b)` if `a` and `b` are invariant, and returns the inner add.
fn regroup(
    body: &mut Body,
    op: Op,
    uses: &[u32],
    is_invariant: impl Fn(Value) -> bool,
    is_local: impl Fn(Value) -> bool,
) -> Option<Op> {
    let split = |op: Op| {
        let add = body.view::<arith::AddI>(op).filter(|add| is_invariant(add.lhs) != is_invariant(add.rhs))?;
        Some(if is_invariant(add.lhs) { (add.rhs, add.lhs) } else { (add.lhs, add.rhs) })
    };
    let (partial, outer) = split(op).filter(|&(partial, _)| uses[partial.index()] == 1 && is_local(partial))?;
    let inner = body.def_op(partial)?;
    let (varying, first) = split(inner)?;
    // Without the promise for unsigned numbers, that for signed ones does not hold in another order.
    let wrap = body.props::<Overflow>(op).wrap & body.props::<Overflow>(inner).wrap;
    let wrap = if wrap.contains(Wrap::NUW) { wrap } else { Wrap::empty() };
    for (add, operands) in [(inner, [first, outer]), (op, [varying, partial])] {
        body.set_operands(add, &operands);
        body.set_props(add, Overflow { wrap });
    }
    Some(inner)
}

fn writes_by_loop(function: &Function<'_>, cfg: &Cfg, loops: &Loops) -> (Pointers, Vec<Writes>) {
    let pointers = Pointers::of(function, cfg);
    let mut writes = vec![Writes::default(); loops.iter().len()];
    for (&block, this) in cfg.order().iter().filter_map(|block| Some((block, loops.of(cfg, *block)?))) {
        function.body.ops(block).iter().for_each(|&op| _ = writes[this.index()].add(function, &pointers, op));
    }
    for (this, parent) in loops.iter().filter_map(|this| Some((this, loops.parent(this)?))) {
        let inner = writes[this.index()].clone();
        writes[parent.index()].extend(&inner);
    }
    (pointers, writes)
}
