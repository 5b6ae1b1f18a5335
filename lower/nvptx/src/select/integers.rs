//! Integer arithmetic. A `mad` is formed here and nowhere earlier, from a multiply or from the shift that one became.

use stepwell_dialect_nvptx::{self as ptx, Kind, Mode, Suffixes};
use stepwell_dialects::arith::{self, IntCompare, IntPredicate, Overflow, Wrap};
use stepwell_dialects::{Constants, math, ptr, sw};
use stepwell_ir::{Build, Op, Opcode, Props, Type, Value};

use super::{Selector, bits_kind, suffixes};

pub(super) fn int_kind(bits: u32, signed: bool) -> Kind {
    let kinds =
        if signed { [Kind::S8, Kind::S16, Kind::S32, Kind::S64] } else { [Kind::U8, Kind::U16, Kind::U32, Kind::U64] };
    kinds[bits.clamp(8, 64).ilog2() as usize - 3]
}

/// A product that one instruction can compute, with an add if wanted.
#[derive(Clone, Copy)]
struct Product {
    /// A portable value, and another or a constant.
    factors: (Value, Result<Value, i64>),
    suffixes: Suffixes,
}

impl Selector<'_> {
    #[inline(always)]
    pub(super) fn integer_op(&mut self, op: Op) -> Option<Value> {
        let (opcode, result) = (self.body.opcode(op), self.body.result(op));
        let (ty, class) = (self.ty(result), self.class(self.ty(result)));
        let bits = class.int_bits().filter(|_| !ty.is_float() || opcode == arith::Select)?;
        let (signed, unsigned, raw) = (
            suffixes(Mode::None, int_kind(bits, true)),
            suffixes(Mode::None, int_kind(bits, false)),
            suffixes(Mode::None, bits_kind(class)),
        );
        Some(match *self.body.operands(op) {
            [lhs, rhs] => {
                let (instruction, suffixes) = match opcode {
                    arith::AddI | ptr::PtrAdd => return Some(self.sum(lhs, rhs, class)),
                    arith::MulI | arith::ShLI if let Some(product) = self.wide_product(result) => {
                        return Some(self.multiply(product, None, class));
                    }
                    arith::ShLI | arith::ShRUI | arith::ShRSI => return Some(self.shift(opcode, lhs, rhs)),
                    arith::CmpI => {
                        return Some(self.compare_ints(
                            IntCompare::unpack(self.body.raw_props(op)).predicate,
                            lhs,
                            rhs,
                        ));
                    }
                    arith::SubI if self.body.const_int(lhs) == Some(0) => {
                        return Some(self.compute(ptx::Neg, signed, ty, [rhs]));
                    }
                    arith::XOrI if self.body.const_int(rhs) == Some(-1) => {
                        return Some(self.compute(ptx::Not, raw, ty, [lhs]));
                    }
                    arith::AndI if let Some(field) = self.masked_field(lhs, rhs) => return Some(field),
                    arith::OrI if let Some(halves) = self.halves(lhs, rhs).or_else(|| self.halves(rhs, lhs)) => {
                        let halves = halves.map(|half| self.register(half));
                        return Some(self.emit(ptx::Pack, &halves, class, 0));
                    }
                    arith::SubI => (ptx::Sub, signed),
                    arith::MulI => (ptx::Mul, Suffixes { mode: Mode::Lo, ..signed }),
                    sw::MulHighS => (ptx::Mul, Suffixes { mode: Mode::Hi, ..signed }),
                    sw::MulHighU => (ptx::Mul, Suffixes { mode: Mode::Hi, ..unsigned }),
                    arith::DivSI => (ptx::Div, signed),
                    arith::DivUI => (ptx::Div, unsigned),
                    arith::RemSI => (ptx::Rem, signed),
                    arith::RemUI => (ptx::Rem, unsigned),
                    arith::MinSI => (ptx::Min, signed),
                    arith::MinUI => (ptx::Min, unsigned),
                    arith::MaxSI => (ptx::Max, signed),
                    arith::MaxUI => (ptx::Max, unsigned),
                    arith::AndI => (ptx::And, raw),
                    arith::OrI => (ptx::Or, raw),
                    arith::XOrI => (ptx::Xor, raw),
                    _ => return None,
                };
                self.compute(instruction, suffixes, ty, [lhs, rhs])
            }
            [value] => match opcode {
                arith::ExtSI | arith::ExtUI if let Some(product) = self.wide_product(result) => {
                    self.multiply(product, None, class)
                }
                arith::ExtSI | arith::ExtUI => self.extend(value, class, opcode == arith::ExtSI),
                arith::TruncI => self.truncate(value, class),
                math::AbsI => self.compute(ptx::Abs, signed, ty, [value]),
                sw::BitReverse => self.compute(ptx::Brev, raw, ty, [value]),
                sw::ByteSwap => {
                    let operands = [self.register(value), self.immediate(ty, 0), self.immediate(ty, 0x0123)];
                    self.instruction(ptx::Prmt, raw, class, &operands)
                }
                math::CtPop | math::Ctlz | math::Cttz => {
                    let source = if opcode == math::Cttz {
                        self.compute(ptx::Brev, raw, ty, [value])
                    } else {
                        self.operand(value)
                    };
                    let count = self.instruction(
                        if opcode == math::CtPop { ptx::Popc } else { ptx::Clz },
                        raw,
                        Type::I32,
                        &[source],
                    );
                    self.convert_int(count, Kind::U32, class, false)
                }
                _ => return None,
            },
            [condition, if_true, if_false] if opcode == arith::Select => {
                let operands = [self.operand(if_true), self.operand(if_false), self.register(condition)];
                let kind = if matches!(ty, Type::F32 | Type::F64) { super::floats::float_kind(ty) } else { raw.kind };
                self.instruction(ptx::Selp, suffixes(Mode::None, kind), class, &operands)
            }
            [high, low, amount] if matches!(opcode, sw::FunnelLeft | sw::FunnelRight) => self.compute(
                ptx::Shf,
                Suffixes { mode: if opcode == sw::FunnelLeft { Mode::Left } else { Mode::Right }, ..raw },
                ty,
                [low, high, amount],
            ),
            _ => return None,
        })
    }

    /// The `i32` that a 64-bit value is the extension of, and whether by sign, by zeros or either.
    #[inline(always)]
    fn narrow_source(&self, value: Value) -> Option<(Value, bool, bool)> {
        let op = self.body.def_op(value).filter(|&op| matches!(self.body.opcode(op), arith::ExtSI | arith::ExtUI))?;
        let (source, is_zext) = (self.body.operand(op, 0), self.body.opcode(op) == arith::ExtUI);
        (self.ty(source) == Type::I32).then(|| (source, !is_zext || self.body.raw_props(op) != 0, is_zext))
    }

    /// The factors of a multiply, or of a shift left by a constant.
    #[inline(always)]
    fn factors(&self, value: Value) -> Option<(Op, Value, Result<Value, i64>)> {
        let op = self.body.def_op(value)?;
        let (opcode, &[lhs, rhs]) = (self.body.opcode(op), self.body.operands(op)) else { return None };
        match (opcode, self.body.const_int(rhs)) {
            (arith::MulI, constant) => Some((op, lhs, constant.map_or(Ok(rhs), Err))),
            (arith::ShLI, Some(amount @ 0..63)) => Some((op, lhs, Err(1 << amount))),
            _ => None,
        }
    }

    /// A 64-bit value as the full product of two `i32`s.
    #[inline(always)]
    fn wide_product(&self, value: Value) -> Option<Product> {
        if self.ty(value) == Type::I64 { self.product_of_halves(value) } else { None }
    }

    fn product_of_halves(&self, value: Value) -> Option<Product> {
        // An extended product that does not wrap is the product of the extensions.
        let (factors, may_be_signed, may_be_unsigned) = match self.narrow_source(value) {
            Some((narrow, by_sign, by_zeros)) => {
                let (op, lhs, rhs) =
                    self.factors(narrow).filter(|(_, _, rhs)| rhs.is_err_and(|constant| constant > 0))?;
                let wrap = self.body.props::<Overflow>(op).wrap;
                ((lhs, rhs), by_sign && wrap.contains(Wrap::NSW), by_zeros && wrap.contains(Wrap::NUW))
            }
            None => {
                let (_, lhs, rhs) = self.factors(value)?;
                let (lhs, by_sign, by_zeros) = self.narrow_source(lhs)?;
                match rhs {
                    Ok(rhs) => self
                        .narrow_source(rhs)
                        .map(|(rhs, sign, zeros)| ((lhs, Ok(rhs)), by_sign && sign, by_zeros && zeros))?,
                    constant => ((lhs, constant), by_sign, by_zeros),
                }
            }
        };
        let (fits_signed, fits_unsigned) = factors
            .1
            .err()
            .map_or((true, true), |constant| (i32::try_from(constant).is_ok(), u32::try_from(constant).is_ok()));
        let kind = if may_be_unsigned && fits_unsigned {
            Kind::U32
        } else {
            (may_be_signed && fits_signed).then_some(Kind::S32)?
        };
        Some(Product { factors, suffixes: suffixes(Mode::Wide, kind) })
    }

    /// The product that an add can take in place of `value`.
    fn fusable_product(&self, value: Value) -> Option<Product> {
        // ptxas makes better code of `mul.wide` and `add` than of `mad.wide`.
        if self.wide_product(value).is_some() {
            return None;
        }
        let (op, lhs, rhs) = self.factors(value).filter(|_| self.is_private(value))?;
        let bits = self.layout.bits(self.ty(value));
        let is_cheaper = (bits == 32 || self.body.opcode(op) == arith::MulI)
            && !matches!(rhs, Err(-1..=1))
            && self.body.const_int(lhs).is_none();
        let rhs = rhs.map_err(|constant| stepwell_dialects::sign_extend(constant as u64, bits));
        is_cheaper.then(|| Product { factors: (lhs, rhs), suffixes: suffixes(Mode::Lo, int_kind(bits, true)) })
    }

    fn multiply(
        &mut self,
        Product { factors: (lhs, rhs), suffixes }: Product,
        addend: Option<Value>,
        class: Type,
    ) -> Value {
        let factors = [
            self.operand(lhs),
            rhs.map(|rhs| self.operand(rhs)).unwrap_or_else(|constant| self.immediate(self.ty(lhs), constant)),
        ];
        match addend {
            Some(addend) => self.instruction(ptx::Mad, suffixes, class, &[factors[0], factors[1], addend]),
            None => self.instruction(ptx::Mul, suffixes, class, &factors),
        }
    }

    fn sum(&mut self, lhs: Value, rhs: Value, class: Type) -> Value {
        for (term, other) in [(rhs, lhs), (lhs, rhs)] {
            if let Some(product) = self.fusable_product(term) {
                let addend = self.operand(other);
                return self.multiply(product, Some(addend), class);
            }
            // Adding either a product or zero is choosing between a `mad` and the other term.
            let Some(choice) = self.body.defined_by::<arith::Select>(term).filter(|_| self.is_private(term)) else {
                continue;
            };
            let arms = [choice.if_true, choice.if_false];
            let Some(zero) = arms.iter().position(|&arm| self.body.const_int(arm) == Some(0)) else { continue };
            if let Some(product) = self.fusable_product(arms[1 - zero]) {
                let addend = self.operand(other);
                let mut operands = [addend, addend, self.register(choice.condition)];
                operands[1 - zero] = self.multiply(product, Some(addend), class);
                return self.instruction(ptx::Selp, suffixes(Mode::None, bits_kind(class)), class, &operands);
            }
        }
        self.compute(ptx::Add, suffixes(Mode::None, int_kind(self.layout.bits(class), true)), class, [lhs, rhs])
    }

    /// The low and the high half that two values put together, if they are those alone.
    fn halves(&self, low: Value, high: Value) -> Option<[Value; 2]> {
        let raised =
            self.body.defined_by::<arith::ShLI>(high).filter(|raised| self.body.const_int(raised.rhs) == Some(32))?;
        Some([self.narrow_source(low).filter(|source| source.2)?.0, self.narrow_source(raised.lhs)?.0])
    }

    /// `width` bits of an `i32`, from where a shift right that nothing else needs would have put them.
    fn field(&mut self, shifted: Value, width: i64, signed: bool) -> Option<Value> {
        let shift = self
            .body
            .defined_by::<arith::ShRUI>(shifted)
            .filter(|_| self.ty(shifted) == Type::I32 && self.is_private(shifted))?;
        let start = self.body.const_int(shift.rhs).filter(|start| (0..=32 - width).contains(start))?;
        let whole = self.register(shift.lhs);
        if start % 8 != 0 {
            let operands = [whole, self.immediate(Type::I32, start), self.immediate(Type::I32, width)];
            return Some(self.instruction(ptx::Bfe, suffixes(Mode::None, int_kind(32, signed)), Type::I32, &operands));
        }
        // ptxas makes two instructions of a `bfe`. A selector of 4 gives a zero, and 8 more than a byte's gives its sign.
        let (first, last) = (start / 8, (start + width) / 8 - 1);
        let byte = |index: i64| {
            if first + index <= last {
                first + index
            } else if signed {
                8 + last
            } else {
                4
            }
        };
        let selector = (0..4).map(|index| byte(index) << (4 * index)).sum();
        let operands = [whole, self.immediate(Type::I32, 0), self.immediate(Type::I32, selector)];
        Some(self.instruction(ptx::Prmt, suffixes(Mode::None, Kind::B32), Type::I32, &operands))
    }

    fn masked_field(&mut self, value: Value, mask: Value) -> Option<Value> {
        let mask = self.body.const_int(mask).filter(|mask| matches!(mask, 0xff | 0xffff))?;
        self.field(value, mask.count_ones().into(), false)
    }

    fn shift(&mut self, opcode: Opcode, value: Value, amount: Value) -> Value {
        let (ty, constant) = (self.ty(value), self.body.const_int(amount));
        let bits = self.layout.bits(ty);
        let raised =
            self.body.defined_by::<arith::ShLI>(value).filter(|raised| opcode == arith::ShRSI && raised.rhs == amount);
        if let (Some(raised), Some(kept @ (8 | 16 | 32))) =
            (raised, constant.map(|amount| i64::from(bits).wrapping_sub(amount)))
        {
            if let Some(field) = self.field(raised.lhs, kept, true) {
                return field;
            }
            let source = self.register(raised.lhs);
            return self.convert_int(source, int_kind(kept as u32, true), ty, true);
        }
        let amount = match (constant, self.narrow_source(amount)) {
            (Some(constant), _) => self.immediate(Type::I32, constant & 0xff),
            (_, Some((narrow, ..))) => self.operand(narrow),
            _ => self.truncate(amount, Type::I32),
        };
        let (operands, kind) = (
            [self.operand(value), amount],
            if opcode == arith::ShLI { bits_kind(ty) } else { int_kind(bits, opcode == arith::ShRSI) },
        );
        self.instruction(
            if opcode == arith::ShLI { ptx::Shl } else { ptx::Shr },
            suffixes(Mode::None, kind),
            ty,
            &operands,
        )
    }

    fn compare_ints(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        use Mode::*;
        let mode = [Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge][predicate as usize];
        let kind = int_kind(self.layout.bits(self.ty(lhs)), predicate.is_signed() || predicate.is_equality());
        self.compute(ptx::Setp, suffixes(mode, kind), Type::I1, [lhs, rhs])
    }

    /// A register that holds a `source`, as one of `class`.
    pub(super) fn convert_int(&mut self, register: Value, source: Kind, class: Type, signed: bool) -> Value {
        let kind = int_kind(self.layout.bits(class), signed);
        if kind == source {
            register
        } else {
            self.instruction(ptx::Cvt, Suffixes { kind, source, ..Suffixes::default() }, class, &[register])
        }
    }

    pub(super) fn extend(&mut self, value: Value, class: Type, signed: bool) -> Value {
        let (register, bits) = (self.register(value), self.layout.bits(self.ty(value)));
        if bits == 1 {
            let operands = [self.immediate(class, if signed { -1 } else { 1 }), self.immediate(class, 0), register];
            return self.instruction(ptx::Selp, suffixes(Mode::None, bits_kind(class)), class, &operands);
        }
        // A narrow load has filled its register already.
        let loaded = self.def_as(register, ptx::Ld).map(|load| self.body.props::<ptx::Memory>(load).kind);
        let bits = if bits < 32 && loaded == Some(int_kind(bits, signed)) { 32 } else { bits };
        self.convert_int(register, int_kind(bits, signed), class, signed)
    }

    fn truncate(&mut self, value: Value, class: Type) -> Value {
        let lowered =
            self.body.defined_by::<arith::ShRUI>(value).filter(|shift| self.body.const_int(shift.rhs) == Some(32));
        if let Some(shift) = lowered.filter(|_| self.ty(value) == Type::I64 && class == Type::I32) {
            let whole = self.register(shift.lhs);
            let halves = self.op(ptx::Unpack, &[whole], &[class; 2], 0);
            return self.body.nth_result(halves, 1);
        }
        let register = self.register(value);
        if class == Type::I1 {
            return self.low_bit(register);
        }
        self.convert_int(register, int_kind(self.layout.bits(self.ty(register)), false), class, false)
    }

    pub(super) fn low_bit(&mut self, register: Value) -> Value {
        let class = self.ty(register);
        let (one, zero, raw) = (self.immediate(class, 1), self.immediate(class, 0), bits_kind(class));
        let bit = self.instruction(ptx::And, suffixes(Mode::None, raw), class, &[register, one]);
        self.instruction(ptx::Setp, suffixes(Mode::Ne, raw), Type::I1, &[bit, zero])
    }

    /// The carry stays in the flag along a chain. It is also read into a predicate, which is dropped if nothing needs it.
    pub(super) fn carry_op(&mut self, op: Op) -> Value {
        let ([lhs, rhs, carry], class) =
            ([0, 1, 2].map(|index| self.body.operand(op, index)), self.ty(self.body.result(op)));
        let (first, next) =
            if self.body.opcode(op) == sw::AddCarry { (ptx::Add, ptx::Addc) } else { (ptx::Sub, ptx::Subc) };
        let (zero, setting) = (self.immediate(Type::I32, 0), |class: Type| {
            suffixes(Mode::Carry, int_kind(class.int_bits().unwrap_or(0), false)).pack()
        });
        let flag = match self.carry.filter(|&(held, flag)| {
            held == carry
                && self.body.def_op(flag).is_some_and(|setter| [first, next].contains(&self.body.opcode(setter)))
        }) {
            _ if self.body.const_bits(carry) == Some(0) => None,
            Some((_, flag)) => Some(flag),
            None => {
                let (bit, minus_one) = (self.extend(carry, Type::I32, false), self.immediate(Type::I32, -1));
                let setter = self.op(
                    first,
                    &if first == ptx::Add { [bit, minus_one] } else { [zero, bit] },
                    &[Type::I32, Type::NONE],
                    setting(Type::I32),
                );
                Some(self.body.nth_result(setter, 1))
            }
        };
        let operands: super::Values = [self.operand(lhs), self.operand(rhs)].into_iter().chain(flag).collect();
        let step = self.op(if flag.is_some() { next } else { first }, &operands, &[class, Type::NONE], setting(class));
        let flag = self.body.nth_result(step, 1);
        let word = self.instruction(next, suffixes(Mode::None, Kind::U32), Type::I32, &[zero, zero, flag]);
        let predicate = self.instruction(ptx::Setp, suffixes(Mode::Ne, Kind::U32), Type::I1, &[word, zero]);

        self.define(self.body.nth_result(op, 1), predicate);
        self.carry = Some((self.body.nth_result(op, 1), flag));
        self.body.result(step)
    }
}
