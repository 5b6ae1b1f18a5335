//! A guess at which values differ between the lanes of a warp, for choosing between forms that are both right.
//!
//! It follows operands and the branch that each join closes, and ignores loops that lanes leave at different times.

use stepwell_dialects::abi::{self, ParamFlags};
use stepwell_dialects::{PointerType, Space, func, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Traits, Value};

use super::propagate;
use crate::Function;

/// Which values probably vary between lanes. On a target without a scalar unit, all count as varying.
pub struct Variation {
    varies: Vec<bool>,
    /// The values from this index on were made after the analysis.
    analysed: usize,
}

impl Variation {
    /// Analyses a function without nested regions.
    pub fn of(function: &Function<'_>) -> Self {
        let body = &*function.body;
        if !function.env.target.is_some_and(|target| target.has_scalar_unit()) {
            return Self { varies: Vec::new(), analysed: usize::MAX };
        }
        let (cfg, mut varies) = (&body.graph(), vec![false; body.value_count()]);
        if !func::is_kernel(function.cx, function.symbol) {
            abi::for_each_argument(function.symbol, body, |arg, param| {
                varies[arg.index()] = !param.flags.contains(ParamFlags::INREG)
            });
        }
        // By block number: the joins whose arguments vary if that block's branch does.
        let (dominators, mut joins) = (cfg.dominators(), vec![Vec::<Block>::new(); cfg.order().len()]);
        for &block in cfg.order().iter().filter(|&&block| !body.block_args(block).is_empty()) {
            let entries = cfg.predecessors(block).iter().filter(|edge| cfg.number(edge.from) < cfg.number(block));
            if let Some(parent) = dominators.parent(cfg, block).filter(|_| entries.count() > 1) {
                joins[cfg.number(parent)].push(block);
            }
        }
        let mut number = 0;
        propagate(
            body,
            cfg,
            &mut varies,
            true,
            |a, b| a | b,
            |varies, op| {
                let is_varying = op_varies(body, op, |value| varies[value.index()]);
                body.results(op).for_each(|result| varies[result.index()] = is_varying);
                if op == body.terminator(cfg.order()[number]) {
                    let is_split = body.own_operands(op).iter().any(|value| varies[value.index()]);
                    joins[number]
                        .iter()
                        .flat_map(|&join| body.block_args(join))
                        .for_each(|arg| varies[arg.index()] |= is_split);
                    number = (number + 1) % cfg.order().len();
                }
            },
        );
        Self { varies, analysed: body.value_count() }
    }

    /// Whether all lanes probably have the same value. It may be one that was built since the analysis.
    #[inline]
    pub fn is_uniform(&mut self, body: &Body, value: Value) -> bool {
        if value.index() >= self.analysed {
            self.catch_up(body, value);
        }
        self.varies.get(value.index()) == Some(&false)
    }

    fn catch_up(&mut self, body: &Body, value: Value) {
        while value.index() >= self.varies.len() {
            let op = body.def_op(body.resolve(Value::new(self.varies.len())));
            let varies = op.is_none_or(|op| {
                op_varies(body, op, |operand| self.varies.get(operand.index()).is_none_or(|&varies| varies))
            });
            self.varies.push(varies);
        }
    }
}

fn op_varies(body: &Body, op: Op, varies: impl Fn(Value) -> bool) -> bool {
    let traits = body.traits(op);
    match body.opcode(op) {
        func::Call | sw::CallIndirect => true,
        ptr::Load if matches!(body.ty(body.operand(op, 0)).space(), Some(Space::PRIVATE | Space::GENERIC)) => true,
        _ => {
            !traits.contains(Traits::UNIFORM)
                && (traits.contains(Traits::DIVERGENT) || body.operands(op).iter().any(|&operand| varies(operand)))
        }
    }
}
