//! Typed properties, packed into the 64 bits that an op has for them.
//!
//! [`props!`](crate::props) defines a struct together with the table from which the text form reads and prints it.
//! All bits zero is every field's default.

use std::num::NonZeroU32;

use crate::{Attr, Ident, Type};

/// The properties of an op.
pub trait Props: Copy {
    /// The fields, lowest bits first.
    const FIELDS: &'static [Field];
    /// The packed form.
    fn pack(self) -> u64;
    /// The inverse of [`Props::pack`].
    fn unpack(bits: u64) -> Self;
}

impl Props for () {
    const FIELDS: &'static [Field] = &[];
    fn pack(self) -> u64 {
        0
    }
    fn unpack(_: u64) {}
}

/// One property. A name with a dot, such as `sw.nneg`, is not upstream's and prints among the attributes.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The key in the text form.
    pub name: &'static str,
    /// The width; each field starts where the one before it ends.
    pub bits: u32,
    /// How the text form spells the value.
    pub kind: FieldKind,
}

/// How a property's bits appear as an attribute.
#[derive(Clone, Copy, Debug)]
pub enum FieldKind {
    /// A unit attribute, present if the bit is set.
    Flag,
    /// An `i64` attribute, zero-extended from the field.
    Unsigned,
    /// An `i64` attribute, sign-extended from the field.
    Signed,
    /// An `i64` attribute holding an [`Align`]; absent if zero.
    Align,
    /// The case with this index.
    Enum(&'static [&'static str], EnumSpelling),
    /// Bit `i` is the name at index `i`; no bit is `none`.
    Flags(&'static [&'static str], EnumSpelling),
    /// Any attribute; absent if zero.
    Attr,
    /// A string attribute holding an [`Ident`]; absent if zero.
    Text,
    /// A reference to the symbol named by an [`Ident`].
    Symbol,
    /// A type attribute.
    Type,
    /// `array<i64: N>`, a position in one dimension.
    Position,
    /// A value of the op's result type: its bits if [`Type::fits_word`], or else an [`Attr`].
    Constant,
}

/// How the case of an enum appears as an attribute.
#[derive(Clone, Copy, Debug)]
pub enum EnumSpelling {
    /// Its index, as an integer of this type.
    Integer(Type),
    /// Its name as a string; absent for the first case.
    String,
    /// Its name after this prefix and before `>`, as in `#arith.overflow<nsw>` or `#gpu<dim x>`.
    Prefixed(&'static str),
}

/// A Rust type that can be a field of [`Props`].
pub trait FieldValue: Copy {
    /// The width of the field.
    const BITS: u32;
    /// How the text form spells it.
    const KIND: FieldKind;
    /// The field's bits; those above [`FieldValue::BITS`] are ignored.
    fn to_field(self) -> u64;
    /// The inverse of [`FieldValue::to_field`].
    fn from_field(bits: u64) -> Self;
}

macro_rules! field_values {
    ($($ty:ty, $bits:expr, $kind:ident, |$value:ident| $to:expr, |$raw:ident| $from:expr;)*) => {$(
        impl FieldValue for $ty {
            const BITS: u32 = $bits;
            const KIND: FieldKind = FieldKind::$kind;
            #[inline]
            fn to_field(self) -> u64 {
                let $value = self;
                $to as u64
            }
            #[inline]
            fn from_field($raw: u64) -> Self {
                $from
            }
        }
    )*};
}

field_values! {
    bool, 1, Flag, |flag| flag, |bits| bits != 0;
    u8, 8, Unsigned, |n| n, |bits| bits as u8;
    u16, 16, Unsigned, |n| n, |bits| bits as u16;
    u32, 32, Unsigned, |n| n, |bits| bits as u32;
    u64, 64, Unsigned, |n| n, |bits| bits;
    i16, 16, Signed, |n| n, |bits| bits as i16;
    i32, 32, Signed, |n| n, |bits| bits as i32;
    i64, 64, Signed, |n| n, |bits| bits as i64;
    Type, 32, Type, |ty| ty.to_bits(), |bits| Type::from_bits(bits as u32);
    Option<Align>, 6, Align, |align| align.map_or(0, |a| a.0 + 1), |bits| (bits as u8).checked_sub(1).map(Align);
    Option<Attr>, 28, Attr, |attr| attr.map_or(0, |a| a.0.get()), |bits| NonZeroU32::new(bits as u32).map(Attr);
    Option<Ident>, 28, Text, |text| text.map_or(0, |t| t.0.get()), |bits| NonZeroU32::new(bits as u32).map(Ident);
    Ident, 28, Symbol, |name| name.0.get(), |bits| Ident(NonZeroU32::new(bits as u32).unwrap_or(NonZeroU32::MIN));
}

/// A power of two that an address is a multiple of.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Align(u8);

impl Align {
    /// Any address.
    pub const BYTE: Self = Self(0);
    const MAX_LOG2: u32 = 32;

    /// The alignment `bytes`, if that is a power of two up to 2^32.
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() && bytes.ilog2() <= Self::MAX_LOG2 { Some(Self::of(bytes)) } else { None }
    }

    /// The largest alignment that the number `address` has.
    #[inline]
    pub const fn of(address: u64) -> Self {
        Self((address | 1 << Self::MAX_LOG2).trailing_zeros() as u8)
    }

    /// The alignment in bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment that is left `offset` bytes further on.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Self {
        self.min(Self::of(offset))
    }
}

/// Defines structs that implement [`Props`]. Each field names its key in the text form.
///
/// ```
/// stepwell_ir::props! {
///     /// How a tile is read.
///     pub struct Tile {
///         /// Its rows.
///         rows "rows": u16,
///         /// Whether rows and columns are swapped.
///         transposed "transposed": bool,
///     }
/// }
/// ```
#[macro_export]
macro_rules! props {
    ($($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident $key:literal: $ty:ty),* $(,)?
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        $vis struct $name { $($(#[$field_meta])* pub $field: $ty),* }

        const _: () = assert!(0 $(+ <$ty as $crate::FieldValue>::BITS)* <= 64, "an op has 64 bits of properties");

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                $crate::Props::unpack(0)
            }
        }

        #[allow(unused_assignments)]
        impl $crate::Props for $name {
            const FIELDS: &'static [$crate::Field] = &[$($crate::Field {
                name: $key,
                bits: <$ty as $crate::FieldValue>::BITS,
                kind: <$ty as $crate::FieldValue>::KIND,
            }),*];

            #[inline]
            fn pack(self) -> u64 {
                let (mut packed, mut shift) = (0, 0);
                $(
                    let width = <$ty as $crate::FieldValue>::BITS;
                    packed |= ($crate::FieldValue::to_field(self.$field) & u64::MAX >> (64 - width)) << shift;
                    shift += width;
                )*
                packed
            }

            #[inline]
            fn unpack(mut packed: u64) -> Self {
                Self {$($field: {
                    let width = <$ty as $crate::FieldValue>::BITS;
                    let bits = packed & u64::MAX >> (64 - width);
                    packed = packed.unbounded_shr(width);
                    $crate::FieldValue::from_field(bits)
                }),*}
            }
        }
    )*};
}

/// Defines enums that can be fields of [`Props`]. The first case is the default.
///
/// ```
/// # use stepwell_ir::EnumSpelling;
/// stepwell_ir::prop_enum! {
///     /// An axis.
///     pub enum Axis as EnumSpelling::String => { Row "row", Column "column" }
/// }
/// ```
#[macro_export]
macro_rules! prop_enum {
    ($($(#[$meta:meta])* $vis:vis enum $name:ident as $spelling:expr => {
        $($(#[$case_meta:meta])* $case:ident $text:literal),+ $(,)?
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        $vis enum $name { $($(#[$case_meta])* #[doc = concat!("`", $text, "`")] $case),+ }

        impl $name {
            /// Every case, in order.
            pub const ALL: &'static [Self] = &[$(Self::$case),+];
            const NAMES: &'static [&'static str] = &[$($text),+];

            /// The case's name in the text form.
            #[inline]
            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }

            /// The case with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$case),)+
                    _ => None,
                }
            }
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::FieldValue for $name {
            const BITS: u32 = ((Self::ALL.len() - 1) | 1).ilog2() + 1;
            const KIND: $crate::FieldKind = $crate::FieldKind::Enum(Self::NAMES, $spelling);
            #[inline]
            fn to_field(self) -> u64 {
                self as u64
            }
            #[inline]
            fn from_field(bits: u64) -> Self {
                Self::ALL.get(bits as usize).copied().unwrap_or_default()
            }
        }
    )*};
}

/// Defines a number of so many bits that can be a field of [`Props`], given its [`FieldKind`].
#[macro_export]
macro_rules! prop_number {
    ($($(#[$meta:meta])* $vis:vis struct $name:ident($ty:ty): $bits:literal as $kind:expr;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        $vis struct $name(pub $ty);

        impl $crate::FieldValue for $name {
            const BITS: u32 = $bits;
            const KIND: $crate::FieldKind = $kind;
            #[inline]
            fn to_field(self) -> u64 {
                self.0.into()
            }
            #[inline]
            fn from_field(bits: u64) -> Self {
                Self(bits as $ty)
            }
        }
    )*};
}

/// Lets a `bitflags` struct be a field of [`Props`], given the names of its bits from the lowest up.
#[macro_export]
macro_rules! prop_flags {
    ($name:ty as $spelling:expr => [$($text:literal),+ $(,)?]) => {
        impl $crate::FieldValue for $name {
            const BITS: u32 = [$($text),+].len() as u32;
            const KIND: $crate::FieldKind = $crate::FieldKind::Flags(&[$($text),+], $spelling);
            #[inline]
            fn to_field(self) -> u64 {
                self.bits().into()
            }
            #[inline]
            fn from_field(bits: u64) -> Self {
                Self::from_bits_retain(bits as _)
            }
        }
    };
}
