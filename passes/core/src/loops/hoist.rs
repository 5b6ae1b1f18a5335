//! Moves each op out of all the loops that its operands do not change in.
//!
//! A load moves out of one loop, if every round runs it and the loop cannot write what it reads. The same analyses then
//! serve the work on innermost loops in `strength`, `carry` and `rounds`.

use stepwell_dialects::arith::{Overflow, Wrap};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{arith, ptr};
use stepwell_ir::entity::{EntityRef, SecondaryMap};
use stepwell_ir::{Body, Cfg, Op, Result, Traits, Value};

use super::rounds::Rounds;
use super::{carry, strength};
use crate::Function;
use crate::analysis::{Loop, Loops, Pointers, Writes};

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let Some(cfg) = super::analyse(function.body) else { return Ok(()) };
    let loops = cfg.loops();
    let pointers = Pointers::of(function, &cfg);
    let writes = writes_by_loop(function, &cfg, loops, &pointers);
    // The place in the order of each value's definition. An op that leaves a loop counts as just before its header.
    let mut positions = SecondaryMap::<Value, u32>::with_capacity(function.body.value_count());
    let mut hoisted: Vec<Vec<Op>> = vec![Vec::new(); loops.iter().len()];
    let (uses, mut is_hoisted) = (function.body.use_counts(), vec![false; function.body.op_count()]);
    // The loops around the block, outermost first, each with twice the place of its header.
    let mut around: Vec<(Loop, u32)> = Vec::new();
    for (position, &block) in (0..).step_by(2).zip(loops.order()) {
        while around.pop_if(|last| !loops.contains(&cfg, last.0, block)).is_some() {}
        around.extend(loops.headed_by(&cfg, block).map(|this| (this, position)));
        function.body.block_args(block).iter().for_each(|&arg| positions[arg] = position);
        let mut has_passed_effect = false;
        let mut ops = std::mem::take(function.body.ops_mut(block));
        for &op in &ops {
            let innermost = around.last().map_or(0, |&(_, start)| start);
            let regrouped = regroup(
                function.body,
                op,
                &uses,
                |value| positions[value] < innermost,
                |value| positions[value] == position,
            );
            for op in regrouped.into_iter().chain([op]) {
                let body = &*function.body;
                let (traits, last_operand) =
                    (body.traits(op), body.operands(op).iter().map(|&operand| positions[operand]).max().unwrap_or(0));
                let runs_first = |&&(this, start): &&(Loop, u32)| {
                    last_operand < start && loops.header(this) == block && !has_passed_effect
                };
                let left = match MemoryOp::of(body, op)
                    .filter(|access| body.opcode(op) == ptr::Load && access.access.is_plain())
                {
                    Some(access) => around.last().filter(runs_first).filter(|(this, _)| {
                        let writes = &writes[this.index()];
                        access.access.invariant
                            || !writes.synchronises && !writes.may_touch(&pointers.place(function, &access), body)
                    }),
                    None if traits.is_speculatable() => {
                        around.get(around.partition_point(|&(_, start)| start <= last_operand))
                    }
                    None if traits & (Traits::PURE | Traits::CONVERGENT) == Traits::PURE => {
                        around.last().filter(runs_first)
                    }
                    None => None,
                };
                has_passed_effect |= traits.may_write() && !traits.contains(Traits::ARGUMENT_MEMORY);
                body.results(op).for_each(|result| positions[result] = left.map_or(position, |(_, start)| start - 1));
                left.inspect(|(this, _)| hoisted[this.index()].push(op));
                is_hoisted[op.index()] = left.is_some();
            }
        }
        ops.retain(|op| !is_hoisted[op.index()]);
        *function.body.ops_mut(block) = ops;
    }
    let mut preheaders = vec![None; hoisted.len()];
    for (this, ops) in loops.iter().zip(hoisted).filter(|(_, ops)| !ops.is_empty()) {
        let before = *preheaders[this.index()].insert(super::preheader(function.body, &cfg, loops, this));
        let end = function.body.ops(before).len() - 1;
        function.body.ops_mut(before).splice(end..end, ops);
    }
    let (mut constants, mut has_replaced_values) = (Vec::new(), false);
    for (target, this) in
        function.env.target.into_iter().flat_map(|target| super::innermost(loops).map(move |this| (target, this)))
    {
        let header = loops.header(this);
        let mut latches = cfg.predecessors(header).iter().filter(|edge| loops.contains(&cfg, this, edge.from));
        let (Some(&latch), None) = (latches.next(), latches.next()) else { continue };
        let mut rounds = Rounds {
            body: function.body,
            cfg: &cfg,
            loops,
            this,
            latch,
            preheader: preheaders[this.index()],
            positions: &mut positions,
            start: 2 * loops.position(&cfg, header) as u32,
            uses: &uses,
            constants: &mut constants,
            counters: Default::default(),
            has_replaced_values: false,
        };
        rounds.find_counters();
        if !rounds.counters.is_empty() {
            strength::reduce(&mut rounds, target.has_scalar_unit());
            rounds.merge_counters();
            rounds.delay_steps();
        }
        carry::carry_loads(&mut rounds, function.layout, &pointers);
        has_replaced_values |= rounds.has_replaced_values;
    }
    function.body.ops_mut(function.body.entry()).splice(..0, constants);
    if has_replaced_values {
        function.body.resolve_all();
    }
    let order = function.body.graph().order().to_vec();
    Cfg::drop_blocks_outside(function.body, Body::ROOT, &order);
    *function.body.blocks_mut(Body::ROOT) = order;
    Ok(())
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

fn writes_by_loop(function: &Function<'_>, cfg: &Cfg, loops: &Loops, pointers: &Pointers) -> Vec<Writes> {
    let mut writes = vec![Writes::default(); loops.iter().len()];
    for (&block, this) in cfg.order().iter().filter_map(|block| Some((block, loops.of(cfg, *block)?))) {
        function.body.ops(block).iter().for_each(|&op| writes[this.index()].add(function, pointers, op));
    }
    for (this, parent) in loops.iter().filter_map(|this| Some((this, loops.parent(this)?))) {
        let inner = writes[this.index()].clone();
        writes[parent.index()].extend(&inner);
    }
    writes
}
