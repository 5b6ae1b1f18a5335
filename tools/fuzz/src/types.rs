//! The types of a kernel's values.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Element {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// A generic pointer to one of the thread's own slots of memory.
    Pointer,
}

/// A scalar if it has one lane.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Type {
    pub element: Element,
    pub lanes: u32,
}

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

impl Element {
    pub fn random_int(rng: &mut Rng) -> Self {
        Self::Int(if rng.u8(..12) == 0 {
            pick(rng, &[3, 7, 12, 24, 31, 33, 48, 63, 65, 96, 128])
        } else {
            pick(rng, &[8, 16, 32, 32, 32, 64, 64])
        })
    }

    pub fn random_float(rng: &mut Rng) -> Self {
        pick(rng, &[Self::Half, Self::BFloat, Self::Float, Self::Float, Self::Float, Self::Double])
    }
}

impl Type {
    pub const I1: Self = Self::int(1);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    /// What a matrix product accumulates into.
    pub const ACCUMULATOR: Self = Self { element: Element::Int(32), lanes: 4 };
    pub const POINTER: Self = Self { element: Element::Pointer, lanes: 1 };

    pub const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: 1 }
    }

    /// A number or a vector of at most 32 bytes.
    pub fn random(rng: &mut Rng) -> Self {
        let scalar = Self {
            element: if rng.u8(..4) == 0 { Element::random_float(rng) } else { Element::random_int(rng) },
            lanes: 1,
        };
        let vector = Self { lanes: pick(rng, &[2, 2, 2, 3, 4, 4, 8]), ..scalar };
        if rng.u8(..5) == 0 && vector.fills_bytes() && vector.bytes() <= 32 { vector } else { scalar }
    }

    pub fn with(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn scalar(self) -> Self {
        Self { lanes: 1, ..self }
    }

    /// The width of an element.
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) => bits,
            Element::Half | Element::BFloat => 16,
            Element::Float => 32,
            Element::Double | Element::Pointer => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        (self.bits() * self.lanes).div_ceil(8)
    }

    /// Whether each element is a power of two of whole bytes.
    pub fn fills_bytes(self) -> bool {
        self.bits() >= 8 && self.bits().is_power_of_two()
    }

    pub fn is_float(self) -> bool {
        !matches!(self.element, Element::Int(_) | Element::Pointer)
    }

    /// As the name of an overloaded intrinsic has it.
    pub fn mangled(self) -> String {
        let kind = match self.element {
            Element::Int(_) | Element::Pointer => "i",
            Element::BFloat => "bf",
            _ => "f",
        };
        format!("{}{kind}{}", if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() }, self.bits())
    }

    /// The constant with the scalar constant `text` in each lane.
    pub fn splat(self, text: impl fmt::Display) -> String {
        if self.lanes == 1 { text.to_string() } else { format!("splat ({} {text})", self.scalar()) }
    }

    /// The integer constant with the low bits of `value` in each lane.
    pub fn integer(self, value: i128) -> String {
        let unused = 128 - self.bits();
        if unused == 127 { self.splat(value & 1 != 0) } else { self.splat(value << unused >> unused) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.scalar()),
            Element::Int(bits) => write!(f, "i{bits}"),
            Element::Half => f.write_str("half"),
            Element::BFloat => f.write_str("bfloat"),
            Element::Float => f.write_str("float"),
            Element::Double => f.write_str("double"),
            Element::Pointer => f.write_str("ptr"),
        }
    }
}
