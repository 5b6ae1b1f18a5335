//! Loads, stores, atomics and fences, the stack, and the addresses of symbols.

use smallvec::{SmallVec, smallvec};
use stepwell_dialect_nvptx::{self as ptx, Kind, Memory, Reach, Semantics, StateSpace};
use stepwell_dialects::memory::{Access, AtomicKind, Ordering, Scope};
use stepwell_dialects::{PointerType, Space, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Build, Op, Props, Result, Type, Value, bail};

use super::floats::float_kind;
use super::integers::int_kind;
use super::{Selector, Values, bits_kind};
use crate::processor::{CLUSTER, PARAMETERS};

impl Selector<'_> {
    pub(super) fn state_space(&self, pointer: Value) -> Result<StateSpace> {
        Ok(match self.ty(pointer).space() {
            Some(Space::GENERIC) => StateSpace::Generic,
            Some(Space::GLOBAL) => StateSpace::Global,
            Some(Space::SHARED) => StateSpace::Shared,
            Some(Space::CONSTANT) => StateSpace::Const,
            Some(Space::PRIVATE) => StateSpace::Local,
            Some(PARAMETERS) => StateSpace::Param,
            Some(CLUSTER) => self.require_sm(90, "the shared memory of a cluster").map(|()| StateSpace::Cluster)?,
            other => bail!(self.loc, "NVPTX has no memory in address space {}", other.map_or(0, |space| space.0)),
        })
    }

    /// The register or the name that an access goes through, and the offset from it.
    fn address(&mut self, pointer: Value) -> (Value, i32) {
        let (base, offset) = self
            .body
            .defined_by::<sw::Address>(pointer)
            .map_or((pointer, 0), |address| (address.base, address.immediate.offset));
        let raw = self.raw(base);
        let is_direct = self.is_name(raw) && self.ty(base).space() != Some(Space::GENERIC);
        (if is_direct { raw } else { self.in_register(raw) }, offset as i32)
    }

    fn reach(&self, scope: Scope) -> Result<Reach> {
        Ok(match scope {
            Scope::System => Reach::System,
            Scope::Agent => Reach::Gpu,
            Scope::Cluster => self.require_sm(90, "the cluster scope").map(|()| Reach::Cluster)?,
            Scope::Workgroup | Scope::Wavefront | Scope::SingleThread => Reach::Block,
        })
    }

    /// A sequentially consistent access is a fence, then one that acquires or releases.
    fn leading_fence(&mut self, access: Access) -> Result<()> {
        if access.ordering == Ordering::SeqCst {
            self.text(&format!("fence.sc.{};", self.reach(access.scope)?.name()), &[], &[], false);
        }
        Ok(())
    }

    /// The properties of a load or a store of `ty`, and its base.
    fn access(&mut self, op: Op, pointer: Value, ty: Type, signed: bool) -> Result<(Memory, Value)> {
        let (access, is_load, mut space) =
            (self.body.props::<Access>(op), self.body.opcode(op) == ptr::Load, self.state_space(pointer)?);
        let is_own = matches!(space, StateSpace::Local | StateSpace::Const | StateSpace::Param);
        let (semantics, reach) = match access.ordering {
            _ if !is_load && matches!(space, StateSpace::Const | StateSpace::Param) => {
                bail!(self.loc, "`.{}` memory cannot be written", space.name())
            }
            // `.volatile` is as strong as `.relaxed.sys`, and ptxas may neither drop nor merge it.
            Ordering::NotAtomic | Ordering::Unordered | Ordering::Monotonic if access.volatile && !is_own => {
                (Semantics::Volatile, Reach::None)
            }
            _ if is_own || access.ordering == Ordering::NotAtomic => (Semantics::Weak, Reach::None),
            Ordering::Unordered | Ordering::Monotonic => (Semantics::Relaxed, self.reach(access.scope)?),
            _ => (
                if is_load { Semantics::Acquire } else { Semantics::Release },
                self.leading_fence(access).and_then(|()| self.reach(access.scope))?,
            ),
        };
        if is_load && access.invariant && (space, semantics) == (StateSpace::Global, Semantics::Weak) {
            space = StateSpace::ReadOnly;
        }
        let ((base, offset), kind) =
            (self.address(pointer), self.memory_kind(if self.is_tuple(ty) { ty.element() } else { ty }, signed));
        if space == StateSpace::Param && !self.is_kernel && !self.is_name(base) {
            bail!(self.loc, "a device function can read its parameters only at constant offsets");
        }
        Ok((Memory { semantics, reach, space, kind, offset }, base))
    }

    pub(super) fn memory_kind(&self, ty: Type, signed: bool) -> Kind {
        ty.int_bits().filter(|&bits| bits < 32).map_or(bits_kind(self.class(ty)), |bits| int_kind(bits, signed))
    }

    #[inline(never)]
    pub(super) fn load_op(&mut self, op: Op) -> Result<()> {
        let (result, ty) = (self.body.result(op), self.ty(self.body.result(op)));
        let (memory, base) =
            self.access(op, self.body.operand(op, 0), ty, self.usage[result.index()].is_sign_extended)?;
        let classes: SmallVec<[Type; 4]> = match ty.lanes().filter(|_| self.is_tuple(ty)) {
            Some(lanes) => smallvec![self.class(ty.element()); lanes as usize],
            None => smallvec![self.class(ty)],
        };
        let load = self.op(ptx::Ld, &[base], &classes, memory.pack());
        self.define(result, self.body.result(load));
        Ok(())
    }

    #[inline(never)]
    pub(super) fn store_op(&mut self, op: Op) -> Result<()> {
        let (value, ty) = (self.body.operand(op, 0), self.ty(self.body.operand(op, 0)));
        let mut operands =
            if self.is_tuple(ty) { self.lanes(value) } else { Values::from_slice(&[self.operand(value)]) };
        if matches!(ty, Type::I8 | Type::I16) {
            operands[0] = self.for_narrow_store(operands[0]);
        }
        let (memory, base) = self.access(op, self.body.operand(op, 1), ty, false)?;
        operands.insert(0, base);
        self.op(ptx::St, &operands, &[], memory.pack());
        Ok(())
    }

    /// The rarer ops that have to do with memory or with the thread.
    #[inline(never)]
    pub(super) fn memory_op(&mut self, op: Op) -> Result<()> {
        let (opcode, class) =
            (self.body.opcode(op), self.body.results(op).next().map(|result| self.class(self.ty(result))));
        let operands = Values::from_slice(self.body.operands(op));
        let stack_bits = self.layout.bits(Space::PRIVATE.pointer());
        let text = match (opcode, class) {
            (sw::AddressOf | sw::Alloca | sw::SpaceCast, Some(class)) => {
                let value = match opcode {
                    sw::SpaceCast => self.cast_space(operands[0], self.body.result(op))?,
                    _ => self.constant(
                        if opcode == sw::Alloca { ptx::Local } else { ptx::Symbol },
                        class,
                        self.body.raw_props(op),
                    ),
                };
                self.define(self.body.result(op), value);
                return Ok(());
            }
            (sw::AtomicRmw | sw::CompareExchange, Some(class)) => return self.atomic(op, class),
            (sw::Fence, _) => match self.body.props(op) {
                Access { scope: Scope::SingleThread, .. } => return Ok(()),
                Access { ordering, scope, .. } => format!(
                    "fence.{}.{};",
                    if ordering == Ordering::SeqCst { "sc" } else { "acq_rel" },
                    self.reach(scope)?.name()
                ),
            },
            (sw::DynamicAlloca, Some(class)) if self.ty(operands[0]) == class => {
                format!(
                    "alloca.u{stack_bits} $0, $1, {};",
                    self.body.props::<sw::Allocation>(op).align.unwrap_or_default().bytes().max(8)
                )
            }
            (sw::StackSave, _) => format!("stacksave.u{stack_bits} $0;"),
            (sw::StackRestore, _) => format!("stackrestore.u{stack_bits} $0;"),
            (sw::Trap, _) => "trap;".to_owned(),
            (sw::DebugTrap, _) => "brkpt;".to_owned(),
            (sw::CycleCounter, _) => "mov.u64 $0, %clock64;".to_owned(),
            (sw::SteadyCounter, _) => "mov.u64 $0, %globaltimer;".to_owned(),
            _ => return Err(self.unsupported(op)),
        };
        let registers: Values = operands.iter().map(|&operand| self.register(operand)).collect();
        self.text_for(op, &text, &registers);
        Ok(())
    }

    /// An instruction as text in place of an op with at most one result.
    fn text_for(&mut self, op: Op, text: &str, operands: &[Value]) {
        let class = self.body.results(op).next().map(|result| self.class(self.ty(result)));
        let new = self.text(text, class.as_slice(), operands, false);
        self.body.results(op).zip(self.body.results(new)).for_each(|(old, new)| self.define(old, new));
    }

    fn cast_space(&mut self, pointer: Value, result: Value) -> Result<Value> {
        let (from, to, class) = (self.state_space(pointer)?, self.state_space(result)?, self.class(self.ty(result)));
        let mut register = self.register(pointer);
        match (from, to) {
            _ if from == to => return Ok(register),
            (StateSpace::Shared, StateSpace::Cluster)
            | (StateSpace::Cluster, StateSpace::Shared)
            | (StateSpace::Generic, _)
            | (_, StateSpace::Generic) => {}
            _ => bail!(
                self.loc,
                "a pointer into `.{}` memory cannot be cast to one into `.{}` memory",
                from.name(),
                to.name()
            ),
        }
        if [from, to].contains(&StateSpace::Param) && !(self.is_kernel && self.processor.ptx >= 77) {
            bail!(self.loc, "only a kernel can take the address of a parameter, with `-mattr=+ptx77` or later");
        }
        register = self.convert_int(register, int_kind(self.layout.bits(self.ty(register)), false), Type::I64, false);
        for (space, direction) in [(from, ""), (to, ".to")].into_iter().filter(|step| step.0 != StateSpace::Generic) {
            register = self.pure_text(&format!("cvta{direction}.{}.u64 $0, $1;", space.name()), Type::I64, &[register]);
        }
        Ok(self.convert_int(register, Kind::U64, class, false))
    }

    fn atomic(&mut self, op: Op, class: Type) -> Result<()> {
        use AtomicKind::*;
        let (access, pointer, ty) =
            (self.body.props::<Access>(op), self.body.operand(op, 0), self.ty(self.body.result(op)));
        let space = match self.state_space(pointer)? {
            StateSpace::Generic => String::new(),
            space @ (StateSpace::Global | StateSpace::Shared | StateSpace::Cluster) => format!(".{}", space.name()),
            space => bail!(self.loc, "`.{}` memory has no atomics", space.name()),
        };
        let (bits, raw) = (self.layout.bits(ty), bits_kind(class));
        let (name, kind) = match access.kind {
            _ if self.body.opcode(op) == sw::CompareExchange => ("cas", raw),
            Exchange => ("exch", raw),
            And | Or | Xor => (access.kind.name(), raw),
            Add => ("add", int_kind(bits, false)),
            MaxS | MaxU => ("max", int_kind(bits, access.kind == MaxS)),
            MinS | MinU => ("min", int_kind(bits, access.kind == MinS)),
            IncWrap => ("inc", Kind::U32),
            DecWrap => ("dec", Kind::U32),
            AddF => (if ty.element().scalar_bits() == Some(16) { "add.noftz" } else { "add" }, float_kind(ty)),
            _ => return Err(self.unsupported(op)),
        };
        self.leading_fence(access)?;
        let semantics = ["relaxed", "acquire", "release", "acq_rel"]
            [usize::from(access.ordering.acquires()) + 2 * usize::from(access.ordering.releases())];
        let (base, offset) = self.address(pointer);
        let mut operands = Values::from_slice(&[base]);
        operands.extend((1..self.body.operands(op).len()).map(|index| self.operand(self.body.operand(op, index))));
        let (reach, values) = (self.reach(access.scope)?.name(), if operands.len() == 3 { "$2, $3" } else { "$2" });
        self.text_for(
            op,
            &format!("atom.{semantics}.{reach}{space}.{name}.{} $0, [$1+{offset}], {values};", kind.name()),
            &operands,
        );
        Ok(())
    }
}
