//! Gives generic pointers the space that they are known to point into, and casts them back where one must be generic.
//!
//! A kernel's pointer parameters, and pointers among its arguments or in constant memory, come from the host. So they
//! point into global memory.

use smallvec::SmallVec;
use stepwell_dialects::abi::{self, Passing};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Emit, PointerType, Space, arith, func, ptr, sw, ub};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Build, Builder, Cfg, Op, Result, Rewrite, Value, ValueDef, rewrite};

use crate::Function;
use crate::analysis::propagate;

/// NVPTX's space of kernel arguments.
const PARAMETERS: Space = Space(101);

/// `None` until something is known; then the one space, or the generic one.
type Known = Option<Space>;

fn join(a: Known, b: Known) -> Known {
    a.zip(b).map_or(a.or(b), |(a, b)| Some(if a == b { a } else { Space::GENERIC }))
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let is_kernel = func::is_kernel(function.cx, function.symbol);
    let is_generic = |body: &Body, value: Value| body.ty(value).space() == Some(Space::GENERIC);
    let (entry, body) = (function.body.entry(), &mut *function.body);
    let has_generic_args = is_kernel && body.block_args(entry).iter().any(|&arg| is_generic(body, arg));
    let is_source = |op| match body.opcode(op) {
        sw::SpaceCast => is_generic(body, body.result(op)),
        ptr::Load => is_kernel && is_generic(body, body.result(op)),
        _ => false,
    };
    let gains_from_space = |op| match (body.opcode(op), body.operands(op)) {
        // The cast of an argument is what this pass leaves.
        (sw::SpaceCast, &[source]) => is_generic(body, source) && body.def(source) != ValueDef::Argument(entry),
        (sw::MemCopy | sw::MemMove | sw::MemSet, operands) => operands.iter().any(|&value| is_generic(body, value)),
        _ => MemoryOp::of(body, op).is_some_and(|access| is_generic(body, access.address)),
    };
    let may_have_source = has_generic_args || body.may_hold(&[sw::SpaceCast, ptr::Load]);
    if !(may_have_source
        && body.all_values().any(|value| is_generic(body, value))
        && body.root_ops().any(gains_from_space)
        && (has_generic_args || body.root_ops().any(is_source)))
    {
        return Ok(());
    }
    let (cfg, mut known) = (body.graph(), vec![None; body.value_count()]);
    abi::for_each_argument(function.symbol, body, |arg, param| {
        let is_from_host = is_kernel && matches!(param.passing, Passing::Value | Passing::Parts { .. });
        known[arg.index()] = Some(if is_from_host { Space::GLOBAL } else { Space::GENERIC });
    });
    propagate(body, &cfg, &mut known, Some(Space::GENERIC), join, |known, op| {
        for result in body.results(op) {
            if !is_generic(body, result) {
                continue;
            }
            let space_of =
                |value: Value| if is_generic(body, value) { known[value.index()] } else { body.ty(value).space() };
            known[result.index()] = match (body.opcode(op), body.operands(op)) {
                (sw::SpaceCast | ptr::PtrAdd, &[source, ..]) => space_of(source),
                (arith::Select, &[_, a, b]) => join(space_of(a), space_of(b)),
                (ptr::Load, &[address]) if is_kernel && space_of(address) == Some(PARAMETERS) => Some(Space::GLOBAL),
                (ptr::Load, &[address])
                    if is_kernel
                        && function.env.target.is_some_and(|target| target.has_scalar_unit())
                        && space_of(address) == Some(Space::CONSTANT) =>
                {
                    Some(Space::GLOBAL)
                }
                (ub::Poison, _) => None,
                _ => Some(Space::GENERIC),
            };
        }
    });
    for (index, space) in known.iter_mut().enumerate() {
        space.take_if(|space| *space == Space::GENERIC || !is_generic(body, Value::new(index)));
    }
    let mut rewriter = Rewriter { specific: known, narrowed: vec![None; body.value_count()] };
    rewriter.apply(body, &cfg)
}

struct Rewriter {
    /// By value: the space of each generic pointer that has a better one.
    specific: Vec<Option<Space>>,
    /// By value: the cast into that space, of the pointers that stay generic themselves.
    narrowed: Vec<Option<Value>>,
}

impl Rewriter {
    fn apply(&mut self, body: &mut Body, cfg: &Cfg) -> Result<()> {
        for &block in &cfg.order()[1..] {
            for arg in body.block_args(block).to_vec() {
                self.specific[arg.index()].inspect(|space| body.set_type(arg, space.pointer()));
            }
        }
        let mut sources = body.block_args(body.entry()).to_vec();
        rewrite(body, |b, op| {
            if !sources.is_empty() {
                self.cast_sources(b, &std::mem::take(&mut sources));
            }
            let result = b.body.results(op).next();
            let own = result.and_then(|result| Some((result, self.specific[result.index()]?)));
            match (b.body.opcode(op), own) {
                (sw::SpaceCast, Some((result, _))) => {
                    self.narrowed[result.index()] = Some(self.narrow(b.body.operand(op, 0)))
                }
                (ptr::PtrAdd | arith::Select, Some((result, space))) => {
                    self.operands(b, op, |b, index| {
                        Some(space).filter(|_| b.ty(b.body.operand(op, index)).is_pointer())
                    });
                    b.body.set_type(result, space.pointer());
                }
                (sw::SpaceCast, None)
                    if self
                        .space_of(b.body.operand(op, 0))
                        .is_some_and(|space| Some(space) == b.ty(b.body.result(op)).space()) =>
                {
                    return Ok(Rewrite::With(self.narrow(b.body.operand(op, 0))));
                }
                _ => {
                    sources.extend(own.map(|own| own.0));
                    if !b.body.is_plain(op) || b.body.operands(op).iter().any(|&value| self.space_of(value).is_some()) {
                        self.uses(b, op);
                    }
                }
            }
            Ok(Rewrite::Keep)
        })
    }

    #[inline(never)]
    fn cast_sources(&mut self, b: &mut Builder<'_>, sources: &[Value]) {
        for &source in sources {
            self.narrowed[source.index()] =
                self.specific[source.index()].map(|space| b.convert(sw::SpaceCast, source, space.pointer()));
        }
    }

    fn space_of(&self, value: Value) -> Option<Space> {
        self.specific.get(value.index()).copied().flatten()
    }

    fn narrow(&self, value: Value) -> Value {
        self.narrowed.get(value.index()).copied().flatten().unwrap_or(value)
    }

    #[inline(never)]
    fn uses(&self, b: &mut Builder<'_>, op: Op) {
        let (own, mut args) = (b.body.own_operands(op).len(), SmallVec::<[Value; 8]>::new());
        if own < b.body.operands(op).len() {
            b.body.successors(op).iter().for_each(|next| args.extend_from_slice(b.body.block_args(next.block)));
        }
        let address = MemoryOp::of(b.body, op).map(|access| access.address_index);
        let is_transfer = matches!(b.body.opcode(op), sw::MemCopy | sw::MemMove | sw::MemSet);
        self.operands(b, op, |b, index| match index.checked_sub(own) {
            Some(arg) => self.space_of(args[arg]),
            None => self.space_of(b.body.operand(op, index)).filter(|_| is_transfer || address == Some(index)),
        });
    }

    /// Gives each operand the space that `wanted` names for it, or else makes it generic again.
    fn operands(&self, b: &mut Builder<'_>, op: Op, wanted: impl Fn(&Builder<'_>, usize) -> Option<Space>) {
        for index in 0..b.body.operands(op).len() {
            let value = b.body.operand(op, index);
            b.body.operands_mut(op)[index] = match (wanted(b, index), self.space_of(value)) {
                (Some(space), _) => b.convert(sw::SpaceCast, self.narrow(value), space.pointer()),
                (None, Some(_)) if b.ty(value).space() != Some(Space::GENERIC) => {
                    b.convert(sw::SpaceCast, value, Space::GENERIC.pointer())
                }
                _ => value,
            };
        }
    }
}
