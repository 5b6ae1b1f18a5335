//! Ops that only move bits between registers: bitcasts, pairs, and the lanes of tuples.

use stepwell_dialect_nvptx::{self as ptx, Kind, Mode, Suffixes};
use stepwell_dialects::{arith, sw, vector};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Build, Op, Type, Value};

use super::floats::float_kind;
use super::{Selector, Values, suffixes};

impl Selector<'_> {
    pub(super) fn packing_op(&mut self, op: Op) -> Option<Value> {
        let (opcode, ty) = (self.body.opcode(op), self.ty(self.body.result(op)));
        let first = *self.body.operands(op).first()?;
        let (from, class) = (self.ty(first), self.class(ty));
        Some(match opcode {
            sw::Repack if self.is_tuple(from) || self.is_tuple(ty) => return self.repack_tuple(first, ty),
            arith::Bitcast | sw::Repack | sw::Freeze | sw::PtrToInt | sw::IntToPtr
                if self.is_tuple(from) || self.is_tuple(ty) =>
            {
                return None;
            }
            arith::Bitcast | sw::Repack | sw::Freeze | sw::PtrToInt | sw::IntToPtr if self.class(from) == class => {
                self.raw(first)
            }
            arith::Bitcast | sw::Repack if ty == Type::I16 => self.widen_half(first),
            arith::Bitcast | sw::Repack if class == Type::I16 => self.half_register(first),
            vector::FromElements => self.pair(first, *self.body.operands(op).get(1)?),
            vector::Extract if self.is_tuple(from) => *self.lanes(first).get(self.body.raw_props(op) as usize)?,
            vector::Extract => self.half_of(first, self.body.raw_props(op) as usize),
            _ => return None,
        })
    }

    pub(super) fn is_tuple(&self, ty: Type) -> bool {
        ty.lanes() > Some(1) && self.layout.bits(ty.element()) >= 32
    }

    /// The selected lanes of a tuple, or else the one value. The lanes of a load are its results, which follow the first.
    pub(super) fn lanes(&mut self, value: Value) -> Values {
        let Some(count) = self.ty(value).lanes().filter(|_| self.is_tuple(self.ty(value))) else {
            return Values::from_slice(&[self.register(value)]);
        };
        match (self.def_as(value, vector::FromElements), self.selected[value.index()].expand()) {
            (Some(op), _) => (0..count as usize).map(|lane| self.register(self.body.operand(op, lane))).collect(),
            (_, Some(first)) => (0..count as usize).map(|lane| Value::new(first.index() + lane)).collect(),
            _ => Values::new(),
        }
    }

    /// Between a tuple of two lanes and one register, as assembly takes it.
    pub(super) fn repack_tuple(&mut self, value: Value, ty: Type) -> Option<Value> {
        let op = match (ty.lanes().filter(|_| self.is_tuple(ty)), &self.lanes(value)[..]) {
            (Some(2), &[whole]) => self.op(ptx::Unpack, &[whole], &[self.class(ty.element()); 2], 0),
            (None, halves @ [_, _]) => self.op(ptx::Pack, halves, &[self.class(ty)], 0),
            _ => return None,
        };
        Some(self.body.result(op))
    }

    /// A value of 8 or 16 bits in a 16-bit register.
    pub(super) fn half_register(&mut self, value: Value) -> Value {
        let register = self.register(value);
        if self.ty(register) == Type::I16 {
            return register;
        }
        let widened =
            self.def_as(register, ptx::Cvt).map(|op| (self.body.props::<Suffixes>(op), self.body.operand(op, 0)));
        match widened {
            Some((Suffixes { kind: Kind::U32, source: Kind::U16, .. }, source)) if self.ty(source) == Type::I16 => {
                source
            }
            _ => self.convert_int(register, Kind::U32, Type::I16, false),
        }
    }

    fn widen_half(&mut self, value: Value) -> Value {
        let register = self.register(value);
        self.convert_int(register, Kind::U16, Type::I32, false)
    }

    fn half_of(&mut self, pair: Value, lane: usize) -> Value {
        let register = self.register(pair);
        if self.ty(pair).element() == Type::I16 {
            let amount = self.immediate(Type::I32, 16);
            return if lane == 0 {
                register
            } else {
                self.instruction(ptx::Shr, suffixes(Mode::None, Kind::U32), Type::I32, &[register, amount])
            };
        }
        let last = self.ops.last().copied();
        let just_unpacked =
            last.filter(|&op| self.body.opcode(op) == ptx::Unpack && self.body.operand(op, 0) == register);
        let op = just_unpacked.unwrap_or_else(|| self.op(ptx::Unpack, &[register], &[Type::I16; 2], 0));
        self.body.nth_result(op, lane)
    }

    /// The register that holds an `i16`, and the `prmt` selector of its two bytes there.
    fn bytes_of_half(&mut self, half: Value) -> (Value, i64) {
        let register = self.operand(half);
        let is_lowering = |&op: &Op| {
            self.def_as(self.body.operand(op, 1), ptx::Immediate)
                .is_some_and(|amount| self.body.raw_props(amount) == 16)
        };
        self.def_as(register, ptx::Shr)
            .filter(is_lowering)
            .map_or((register, 0x10), |op| (self.body.operand(op, 0), 0x32))
    }

    /// A register from which a store may take the low 8 or 16 bits.
    ///
    /// If a float instruction wrote the register, ptxas 13.0 converts its value to an integer for such a store.
    pub(super) fn for_narrow_store(&mut self, register: Value) -> Value {
        let is_integer = self.body.def_op(register).is_some_and(|op| match self.body.opcode(op) {
            ptx::Immediate | ptx::Shr | ptx::Bfe | ptx::Prmt | ptx::Mad => true,
            ptx::Ld => matches!(self.body.props::<ptx::Memory>(op).kind, Kind::U8 | Kind::S8 | Kind::U16 | Kind::S16),
            _ => false,
        });
        let source = super::integers::int_kind(self.layout.bits(self.ty(register)), false);
        if is_integer {
            register
        } else {
            self.instruction(ptx::Cvt, Suffixes { source, ..suffixes(Mode::None, Kind::U16) }, Type::I16, &[register])
        }
    }

    fn pair(&mut self, low: Value, high: Value) -> Value {
        let ty = self.ty(low);
        if ty == Type::I16 {
            let [(low, low_bytes), (high, high_bytes)] = [low, high].map(|half| self.bytes_of_half(half));
            let operands = [low, high, self.immediate(Type::I32, (high_bytes + 0x44) << 8 | low_bytes)];
            return self.instruction(ptx::Prmt, suffixes(Mode::None, Kind::B32), Type::I32, &operands);
        }
        let rounded = |half| {
            self.body
                .defined_by::<arith::TruncF>(half)
                .map(|op| op.value)
                .filter(|&source| self.ty(source) == Type::F32 && self.is_private(half))
        };
        if let (Some(low), Some(high), true) =
            (rounded(low), rounded(high), self.processor.sm >= 80 && !self.flushes_f32)
        {
            let operands = [self.register(high), self.register(low)];
            return self.instruction(
                ptx::Cvt,
                Suffixes { source: Kind::F32, ..suffixes(Mode::Nearest, float_kind(ty.vector(2))) },
                Type::I32,
                &operands,
            );
        }
        let halves = [self.register(low), self.register(high)];
        self.emit(ptx::Pack, &halves, Type::I32, 0)
    }
}
