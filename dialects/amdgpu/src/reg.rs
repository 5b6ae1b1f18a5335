//! Registers, which are the types of machine values.

use std::fmt::{self, Write};

use stepwell_ir::{Type, TypeFamily};

/// A file of registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Bank {
    /// One word for the whole wave.
    Scalar,
    /// One word for each lane.
    Vector,
    /// One word for each lane, which only matrix and memory instructions can use.
    Accumulator,
}

impl Bank {
    #[inline]
    const fn numbered(number: u16) -> Option<Self> {
        match number {
            0 => Some(Self::Scalar),
            1 => Some(Self::Vector),
            2 => Some(Self::Accumulator),
            _ => None,
        }
    }

    /// The register with this number.
    #[inline]
    pub const fn reg(self, number: usize) -> Reg {
        Reg(self as u16 * 256 + number as u16)
    }

    /// The type of a value of this bank that has no register yet.
    #[inline]
    pub const fn ty(self) -> Type {
        Reg(UNASSIGNED + self as u16).ty()
    }

    /// The letter that its registers' names start with.
    pub const fn letter(self) -> char {
        ['s', 'v', 'a'][self as usize]
    }
}

/// Where a word is. Scalar and vector registers have the numbers that source fields give them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Reg(pub u16);

const FAMILY_NUMBER: u8 = 6;
const UNASSIGNED: u16 = Reg::COUNT as u16;
const BANKS: [Bank; 3] = [Bank::Scalar, Bank::Vector, Bank::Accumulator];

pub(crate) const FAMILY: TypeFamily = TypeFamily {
    name: "amdgpu.reg",
    family: FAMILY_NUMBER,
    parse: |text| Reg::parse(text.trim()).map(|reg| reg.0),
    print: |number, out| _ = write!(out, "{}", Reg(number)),
};

#[allow(missing_docs)]
impl Reg {
    /// The size of a table of all registers.
    pub const COUNT: usize = 768;

    pub const VCC: Self = Self(106);
    pub const M0: Self = Self(124);
    pub const EXEC: Self = Self(126);
    pub const SHARED_BASE: Self = Self(235);
    pub const PRIVATE_BASE: Self = Self(237);
    pub const SCC: Self = Self(253);
    /// A constant, which the instruction holds itself.
    pub const IMM: Self = Self(UNASSIGNED + 3);
    /// An operand that is left out.
    pub const OFF: Self = Self(UNASSIGNED + 4);

    const NAMED: [(Self, &str); 13] = [
        (Self::VCC, "vcc_lo"),
        (Self::VCC.plus(1), "vcc_hi"),
        (Self::M0, "m0"),
        (Self::EXEC, "exec_lo"),
        (Self::EXEC.plus(1), "exec_hi"),
        (Self::SHARED_BASE, "src_shared_base"),
        (Self::PRIVATE_BASE, "src_private_base"),
        (Self::SCC, "scc"),
        (Self(UNASSIGNED), "s"),
        (Self(UNASSIGNED + 1), "v"),
        (Self(UNASSIGNED + 2), "a"),
        (Self::IMM, "imm"),
        (Self::OFF, "off"),
    ];

    /// The register that a machine value's type stands for.
    #[inline]
    pub const fn of(ty: Type) -> Self {
        Self(ty.to_bits() as u16)
    }

    /// `!amdgpu.reg<...>`.
    #[inline]
    pub const fn ty(self) -> Type {
        Type::of_family(FAMILY_NUMBER, self.0)
    }

    /// Whether this is one register of the hardware.
    #[inline]
    pub const fn is_physical(self) -> bool {
        self.0 < UNASSIGNED
    }

    /// Its bank, with or without a register; none for a constant.
    #[inline]
    pub fn bank(self) -> Option<Bank> {
        Bank::numbered(self.0.checked_sub(UNASSIGNED).unwrap_or(self.0 >> 8))
    }

    /// The bank of a word that has no register yet.
    #[inline]
    pub fn unassigned_bank(self) -> Option<Bank> {
        Bank::numbered(self.0.wrapping_sub(UNASSIGNED))
    }

    /// Whether this is a register of the hardware that is named by a letter and a number.
    #[inline]
    pub fn is_numbered(self) -> bool {
        self < Self::VCC || (256..UNASSIGNED).contains(&self.0)
    }

    /// Its number in its bank.
    #[inline]
    pub const fn number(self) -> usize {
        self.0 as usize & 255
    }

    /// The register `words` further on.
    #[inline]
    pub const fn plus(self, words: usize) -> Self {
        Self(self.0 + words as u16)
    }

    /// Reads what [`Display`](fmt::Display) writes.
    pub fn parse(text: &str) -> Option<Self> {
        let numbered = |bank: &Bank| {
            let number: u8 = text.strip_prefix(bank.letter())?.parse().ok()?;
            (*bank != Bank::Scalar || u16::from(number) < Self::VCC.0).then(|| bank.reg(number.into()))
        };
        Self::NAMED
            .iter()
            .find(|named| named.1 == text)
            .map(|named| named.0)
            .or_else(|| BANKS.iter().find_map(numbered))
    }

    /// Its name, unless that is a letter and a number.
    #[inline]
    pub fn special_name(self) -> Option<&'static str> {
        if self.is_numbered() { None } else { Self::NAMED.iter().find(|named| named.0 == self).map(|named| named.1) }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.special_name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{}{}", self.bank().map_or('?', Bank::letter), self.number()),
        }
    }
}
