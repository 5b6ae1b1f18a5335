//! Reading the values of constants.

use num_bigint::BigUint;
pub use stepwell_ir::sign_extend;
use stepwell_ir::{Attr, AttrData, Body, FieldValue, FloatKind, Value};

use crate::{arith, ub};

/// A number with the low `bits` bits set, for up to 64 of them.
#[inline]
pub const fn low_mask(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - bits)
}

/// The bits of the float of `kind` that is nearest to `value`.
pub fn float_bits(kind: FloatKind, value: f64) -> u64 {
    kind.nearest(value)
}

/// Questions about whether a value is a constant.
pub trait Constants {
    /// The bits, zero-extended, of a scalar integer or float constant of at most 64 bits.
    fn const_bits(&self, value: Value) -> Option<u64>;
    /// The value, sign-extended, of a scalar integer constant of at most 64 bits.
    fn const_int(&self, value: Value) -> Option<i64>;
    /// The value of a scalar float constant.
    fn const_float(&self, value: Value) -> Option<f64>;
    /// The attribute of a constant that does not fit a word.
    fn const_attr(&self, value: Value) -> Option<Attr>;
    /// The bits of a scalar integer constant of any width.
    fn const_wide(&self, value: Value) -> Option<BigUint>;
    /// Whether the value is `ub.poison`.
    fn is_poison(&self, value: Value) -> bool;
}

#[inline(always)]
fn constant_props(body: &Body, value: Value) -> Option<u64> {
    body.def_as(value, arith::Constant).map(|op| body.raw_props(op))
}

impl Constants for Body {
    #[inline]
    fn const_bits(&self, value: Value) -> Option<u64> {
        constant_props(self, value).filter(|_| self.ty(value).fits_word())
    }

    #[inline(always)]
    fn const_int(&self, value: Value) -> Option<i64> {
        let props = constant_props(self, value)?;
        self.ty(value).word_bits().map(|bits| sign_extend(props, bits))
    }

    fn const_float(&self, value: Value) -> Option<f64> {
        let bits = constant_props(self, value)?;
        Some(self.ty(value).float_kind()?.value(bits))
    }

    fn const_attr(&self, value: Value) -> Option<Attr> {
        constant_props(self, value).filter(|_| !self.ty(value).fits_word()).and_then(FieldValue::from_field)
    }

    fn const_wide(&self, value: Value) -> Option<BigUint> {
        match self.const_attr(value).map(|attr| self.cx().attr_data(attr)) {
            Some(AttrData::WideInt { bits, .. }) => Some(bits.clone()),
            _ => self.const_bits(value).map(BigUint::from),
        }
    }

    #[inline]
    fn is_poison(&self, value: Value) -> bool {
        self.def_as(value, ub::Poison).is_some()
    }
}
