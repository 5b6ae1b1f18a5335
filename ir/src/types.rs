//! Types. Scalars and one-dimensional vectors are spelled out in the handle, so passes read them without a table.

use std::fmt;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Attr, Ident};

/// A type. Equal types have equal handles.
///
/// The bits are a family (5), a lane count (11, zero for a scalar) and a parameter (16). An interned type has its
/// index in place of the last two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

const FAMILY_SHIFT: u32 = 27;
const LANES_SHIFT: u32 = 16;
const LANES_MASK: u32 = 0x7ff << LANES_SHIFT;

// The numbers come first and have their width as the parameter, so one test finds any of them.
const BRAIN_FLOAT: u8 = 0;
const FLOAT: u8 = 1;
const INT: u8 = 2;
const INDEX: u8 = 3;
const NONE: u8 = 30;
const INTERNED: u8 = 31;

/// The signed number in the low `bits` bits of `value`, for 1 to 64 of them.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// The floating-point formats that the compiler computes with. Others are [`TypeData::Opaque`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatKind {
    /// IEEE half precision.
    F16,
    /// bfloat16.
    BF16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl FloatKind {
    /// The width of the format.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The stored bits of the significand.
    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The bits of the float that is nearest to `value`.
    pub fn nearest(self, value: f64) -> u64 {
        fn narrow<F: Float>(value: f64) -> u64
        where
            Double: FloatConvert<F>,
        {
            Double::from_bits(value.to_bits().into()).convert(&mut false).value.to_bits() as u64
        }
        match self {
            Self::F16 => narrow::<Half>(value),
            Self::BF16 => narrow::<BFloat>(value),
            Self::F32 => narrow::<Single>(value),
            Self::F64 => value.to_bits(),
        }
    }

    /// The float with these bits.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => {
                let wide: Double = Half::from_bits(bits.into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }
}

impl Type {
    /// MLIR's `none`.
    pub const NONE: Self = Self::of_family(NONE, 0);
    /// What the reader gives a value whose type it has yet to meet.
    pub(crate) const UNKNOWN: Self = Self::of_family(NONE, 1);
    /// A boolean.
    pub const I1: Self = Self::int(1);
    /// An 8-bit integer.
    pub const I8: Self = Self::int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::int(32);
    /// A 64-bit integer.
    pub const I64: Self = Self::int(64);
    /// IEEE half precision.
    pub const F16: Self = Self::float(FloatKind::F16);
    /// bfloat16.
    pub const BF16: Self = Self::float(FloatKind::BF16);
    /// IEEE single precision.
    pub const F32: Self = Self::float(FloatKind::F32);
    /// IEEE double precision.
    pub const F64: Self = Self::float(FloatKind::F64);
    /// MLIR's `index`, which is 64 bits wide.
    pub const INDEX: Self = Self::of_family(INDEX, 64);

    /// The families that dialects may claim with a [`TypeFamily`](crate::TypeFamily).
    pub const DIALECT_FAMILIES: std::ops::Range<u8> = 4..NONE;

    /// The scalar type of a family with the given parameter.
    #[inline]
    pub const fn of_family(family: u8, parameter: u16) -> Self {
        Self((family as u32) << FAMILY_SHIFT | parameter as u32)
    }

    /// A signless integer of at most 65,535 bits.
    #[inline]
    pub const fn int(bits: u32) -> Self {
        debug_assert!(bits <= u16::MAX as u32);
        Self::of_family(INT, bits as u16)
    }

    /// A floating-point type.
    #[inline]
    pub const fn float(kind: FloatKind) -> Self {
        Self::of_family(if matches!(kind, FloatKind::BF16) { BRAIN_FLOAT } else { FLOAT }, kind.bits() as u16)
    }

    /// A vector of this scalar, which must not be interned, with 1 to [`VECTOR_LANES`](crate::limits) lanes.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Self {
        debug_assert!(!self.is_interned() && lanes <= crate::limits::VECTOR_LANES);
        Self(self.0 & !LANES_MASK | lanes << LANES_SHIFT)
    }

    /// The family of this type, or of a vector's elements.
    #[inline]
    pub const fn family(self) -> u8 {
        (self.0 >> FAMILY_SHIFT) as u8
    }

    /// The parameter of a scalar of `family`.
    #[inline]
    pub const fn parameter_of(self, family: u8) -> Option<u16> {
        if self.0 >> LANES_SHIFT == (family as u32) << (FAMILY_SHIFT - LANES_SHIFT) {
            Some(self.0 as u16)
        } else {
            None
        }
    }

    /// Whether [`Context::type_data`](crate::Context::type_data) describes this type.
    #[inline]
    pub const fn is_interned(self) -> bool {
        self.family() == INTERNED
    }

    /// The lanes of a one-dimensional vector.
    #[inline]
    pub const fn lanes(self) -> Option<u32> {
        if self.is_vector() { Some((self.0 & LANES_MASK) >> LANES_SHIFT) } else { None }
    }

    /// Whether this is a one-dimensional vector.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & LANES_MASK != 0 && !self.is_interned()
    }

    /// The element of a one-dimensional vector, or else this type.
    #[inline]
    pub const fn element(self) -> Self {
        if self.is_interned() { self } else { Self(self.0 & !LANES_MASK) }
    }

    /// `element`, in a vector if this type is one.
    #[inline]
    pub const fn with_element(self, element: Self) -> Self {
        if self.is_vector() { Self(element.0 | self.0 & LANES_MASK) } else { element }
    }

    /// The parameter of a scalar of one of `count` families from `first`, which is a multiple of that power of two.
    #[inline]
    const fn width_among(self, first: u8, count: u32) -> Option<u32> {
        let free = (count - 1) << FAMILY_SHIFT | u16::MAX as u32;
        if self.0 & !free == (first as u32) << FAMILY_SHIFT { Some(self.0 as u16 as u32) } else { None }
    }

    /// The width of a scalar signless integer or `index`.
    #[inline]
    pub const fn int_bits(self) -> Option<u32> {
        self.width_among(INT, 2)
    }

    /// [`Type::int_bits`], if they are 1 to 64.
    #[inline]
    pub const fn word_bits(self) -> Option<u32> {
        let past_one = (self.0 & !(1 << FAMILY_SHIFT)).wrapping_sub(Self::I1.0);
        if past_one < 64 { Some(past_one + 1) } else { None }
    }

    /// Whether this is a scalar signless integer or `index`.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.int_bits().is_some()
    }

    /// The format of a scalar float.
    #[inline]
    pub const fn float_kind(self) -> Option<FloatKind> {
        match self {
            Self::F16 => Some(FloatKind::F16),
            Self::BF16 => Some(FloatKind::BF16),
            Self::F32 => Some(FloatKind::F32),
            Self::F64 => Some(FloatKind::F64),
            _ => None,
        }
    }

    /// Whether this is a scalar float.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.width_among(BRAIN_FLOAT, 2).is_some()
    }

    /// The width of a scalar integer or float.
    #[inline]
    pub const fn scalar_bits(self) -> Option<u32> {
        self.width_among(BRAIN_FLOAT, 4)
    }

    /// Whether a constant of this type keeps its bits in the op: a scalar number of at most 64 bits.
    #[inline]
    pub const fn fits_word(self) -> bool {
        (self.0 & !(3 << FAMILY_SHIFT)).wrapping_sub(1) < 64
    }

    /// The handle as a number, for packing and hashing.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`Type::to_bits`].
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub(crate) const fn interned(index: u32) -> Self {
        Self((INTERNED as u32) << FAMILY_SHIFT | index)
    }

    #[inline]
    pub(crate) fn interned_index(self) -> Option<u32> {
        self.is_interned().then_some(self.0 & ((1 << FAMILY_SHIFT) - 1))
    }
}

/// Builtin scalars and vectors in MLIR's spelling. The others need a context to be named.
impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes(), self.family(), self.float_kind()) {
            (Some(lanes), ..) => write!(f, "vector<{lanes}x{:?}>", self.element()),
            (_, _, Some(kind)) => f.write_str(["f16", "bf16", "f32", "f64"][kind as usize]),
            (_, NONE, _) => f.write_str("none"),
            (_, INT, _) => write!(f, "i{}", self.0 as u16),
            (_, INDEX, _) => f.write_str("index"),
            (_, family, _) => write!(f, "!type{family}<{}>", self.0 as u16),
        }
    }
}

/// Which container a [`TypeData::Shaped`] is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ShapedKind {
    /// A vector that [`Type::vector`] cannot express.
    Vector,
    /// A ranked tensor.
    Tensor,
    /// A ranked memref.
    MemRef,
}

/// A type that does not fit in its handle.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs)]
pub enum TypeData {
    /// `(inputs) -> results`.
    Function { inputs: Box<[Type]>, results: Box<[Type]> },
    /// A container of elements. A dynamic dimension is `None`; `attrs` are its layout, memory space or encoding.
    Shaped { kind: ShapedKind, dims: Box<[Option<u64>]>, element: Type, attrs: Box<[Attr]> },
    /// A type of a registered dialect, such as `!llvm.array<4 x i32>`.
    Dialect { name: Ident, params: Box<[Attr]> },
    /// Any other type, kept as its text.
    Opaque(Box<str>),
}
