//! Going between a value of any type and the legal values that stand for it.

use stepwell_dialects::{Constants, Emit, PointerType, arith, low_mask, sw, vector};
use stepwell_ir::{AttrData, Build, Type, Value, builtin, limits};

use super::{Legalizer, Values, is_container, is_plain};

/// What the bits of a wider integer hold above those of the one that it stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Anything,
    Zeros,
    Sign,
}

impl Fill {
    pub fn of(signed: bool) -> Self {
        if signed { Self::Sign } else { Self::Zeros }
    }
}

/// The type that holds an integer of at most 64 bits.
pub fn holder_type(bits: u32) -> Type {
    if bits <= 32 { Type::I32 } else { Type::I64 }
}

impl Legalizer<'_, '_> {
    /// A value of type `ty` that only stands for its parts.
    #[inline(always)]
    pub(super) fn stand_in(&mut self, ty: Type, parts: &[Value]) -> Value {
        let op = self.s.body.create(builtin::UnrealizedCast, parts, &[ty], 0, self.loc());
        self.s.body.result(op)
    }

    #[inline(always)]
    pub(super) fn parts(&self, value: Value) -> Option<&[Value]> {
        self.s.def_as(value, builtin::UnrealizedCast).map(|op| self.s.body.operands(op))
    }

    #[inline(always)]
    pub(super) fn width(&self, value: Value) -> u32 {
        self.s.layout.bits(self.ty(value))
    }

    /// The integer of type `ty` in the low bits of an `i32` or an `i64`.
    pub(super) fn held_in(&mut self, ty: Type, holder: Value) -> Value {
        if is_plain(ty) {
            return self.s.resize(holder, ty, false);
        }
        let holder = self.s.resize(holder, holder_type(self.s.layout.bits(ty)), false);
        self.stand_in(ty, &[holder])
    }

    /// An integer of at most 64 bits, in an `i32` or an `i64`.
    pub(super) fn holder(&mut self, value: Value, fill: Fill) -> Value {
        let (bits, ty) = (self.width(value), holder_type(self.width(value)));
        match (self.parts(value), self.s.def_as(value, arith::TruncI).map(|op| self.s.body.operand(op, 0))) {
            (Some(&[holder]), _) => self.fill_above(holder, bits, fill),
            _ if self.ty(value) == ty => value,
            _ if self.s.body.is_poison(value) && fill == Fill::Anything => self.s.poison(ty),
            (_, Some(source)) if fill == Fill::Anything && self.ty(source) == ty => source,
            _ => self.s.resize(
                value,
                ty,
                fill == Fill::Sign || fill == Fill::Anything && self.s.const_int(value).is_some(),
            ),
        }
    }

    /// Sets the bits of an `i32` or an `i64` above its low `bits`.
    pub(super) fn fill_above(&mut self, holder: Value, bits: u32, fill: Fill) -> Value {
        let spare = i64::from(self.width(holder) - bits);
        match fill {
            Fill::Zeros if spare > 0 => self.s.apply_int(arith::AndI, holder, low_mask(bits) as i64),
            Fill::Sign if spare > 0 => {
                let raised = self.s.apply_int(arith::ShLI, holder, spare);
                self.s.apply_int(arith::ShRSI, raised, spare)
            }
            _ => holder,
        }
    }

    /// Any integer as `i64`s, the lowest first.
    pub(super) fn limbs(&mut self, value: Value, fill: Fill) -> Values {
        let bits = self.width(value);
        if bits <= 64 {
            let holder = self.holder(value, fill);
            return Values::from_slice(&[self.s.resize(holder, Type::I64, fill == Fill::Sign)]);
        }
        let count = bits.div_ceil(64);
        let mut limbs: Values = if let Some(parts) = self.parts(value) {
            parts.into()
        } else if let Some(constant) = self.s.body.const_wide(value) {
            constant
                .iter_u64_digits()
                .chain(std::iter::repeat(0))
                .take(count as usize)
                .map(|limb| self.s.bits(Type::I64, limb))
                .collect()
        } else if self.s.body.is_poison(value) {
            (0..count).map(|_| self.s.poison(Type::I64)).collect()
        } else {
            let tuple = self.reinterpret(value, Type::I64.vector(count));
            (0..count).map(|lane| self.s.extract(tuple, lane)).collect()
        };
        limbs[count as usize - 1] = self.fill_above(limbs[count as usize - 1], bits - 64 * (count - 1), fill);
        limbs
    }

    /// The integer of type `ty` in the low bits of enough limbs.
    pub(super) fn of_limbs(&mut self, ty: Type, limbs: &[Value]) -> Value {
        match self.s.layout.bits(ty) {
            ..=64 => self.held_in(ty, limbs[0]),
            bits => self.stand_in(ty, &limbs[..bits.div_ceil(64) as usize]),
        }
    }

    /// An integer, truncated or extended to `ty`.
    pub(super) fn resized(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let (from, to) = (self.width(value), self.s.layout.bits(ty));
        let fill = if to <= from { Fill::Anything } else { Fill::of(signed) };
        if from.max(to) <= 64 {
            let holder = self.holder(value, fill);
            let holder = self.s.resize(holder, holder_type(to), signed);
            return self.held_in(ty, holder);
        }
        let mut limbs = self.limbs(value, fill);
        let above = self.limb_above(limbs[limbs.len() - 1], signed);
        limbs.resize(limbs.len().max(to.div_ceil(64) as usize), above);
        self.of_limbs(ty, &limbs)
    }

    /// The limb that extends a number whose highest is `top`.
    pub(super) fn limb_above(&mut self, top: Value, signed: bool) -> Value {
        if signed { self.s.apply_int(arith::ShRSI, top, 63) } else { self.s.int(Type::I64, 0) }
    }

    /// The lanes of a vector, which may be stand-ins themselves.
    pub(super) fn lanes(&mut self, vector: Value) -> Values {
        (0..self.ty(vector).lanes().unwrap_or(0)).map(|lane| self.lane(vector, lane)).collect()
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let (ty, element) = (self.ty(vector), self.ty(vector).element());
        if let Some(lanes) = self.parts(vector) {
            return lanes[lane as usize];
        }
        match self.s.body.const_attr(vector).map(|attr| self.s.body.cx().attr_data(attr)) {
            Some(AttrData::Dense { elements, .. }) if element.fits_word() => {
                let bits = elements.get(lane as usize).or(elements.first()).copied().unwrap_or(0);
                self.s.bits(element, bits)
            }
            Some(_) => self.refuse(element, "this kind of vector constant is not supported".to_owned()),
            _ if self.s.body.is_poison(vector) => self.s.poison(element),
            _ if is_container(ty) => self.s.extract(vector, lane),
            _ => {
                let Some(words) = self.word_type(ty) else { return self.s.poison(element) };
                let words = self.reinterpret(vector, words);
                let pieces = self.pieces(words);
                self.read(&pieces, lane * self.s.layout.bits(element), element)
            }
        }
    }

    /// The integer or the tuple that a value of another type is repacked from and to; `None` after an error.
    fn word_type(&mut self, ty: Type) -> Option<Type> {
        const MOST_BITS: u32 = 32 * limits::VECTOR_LANES;
        Some(match self.s.layout.bits(ty) {
            bits @ (8 | 16 | 32) => Type::int(bits),
            bits if ty.is_int() => Type::I64.vector(bits.div_ceil(64)),
            bits @ ..=MOST_BITS => Type::I32.vector(bits.div_ceil(32).max(2)),
            _ => {
                self.refuse(ty, format!("a vector of more than {MOST_BITS} bits is not supported here"));
                return None;
            }
        })
    }

    /// `sw.repack` between real values, at the edge of an op that keeps its own types.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.width(value) != self.s.layout.bits(ty) || ty.element().is_pointer() {
            let odd = if is_plain(ty.element()) { self.ty(value) } else { ty };
            return self.refuse(ty, format!("a value of type `{odd:?}` is not supported here"));
        }
        self.s.convert(sw::Repack, value, ty)
    }

    /// A real value, for an op that keeps its own types.
    #[inline(always)]
    pub(crate) fn whole(&mut self, value: Value) -> Value {
        if is_plain(self.ty(value)) { value } else { self.assembled(value) }
    }

    fn assembled(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let is_constant = || self.s.body.const_attr(value).is_some() || ty.is_vector() && self.s.body.is_poison(value);
        if self.parts(value).is_none() && !is_constant() {
            return value;
        }
        if matches!(ty, Type::I8 | Type::I16) {
            let holder = self.holder(value, Fill::Anything);
            return self.s.resize(holder, ty, false);
        }
        if is_container(ty) {
            let lanes: Values = self.lanes(value).into_iter().map(|lane| self.whole(lane)).collect();
            return self.s.emit(vector::FromElements, &lanes, ty, 0);
        }
        let Some(words) = self.word_type(ty) else { return value };
        let words = self.repack(value, words);
        let words = self.whole(words);
        self.reinterpret(words, ty)
    }
}
