//! The sizes of pointers and values in memory.

use smallvec::SmallVec;
use stepwell_ir::{Align, Module, Type};

use crate::{PointerType, Space};

/// The layout of the pointers into one space.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Pointer {
    bits: u16,
    index_bits: u16,
    align: Align,
}

impl Default for Pointer {
    fn default() -> Self {
        Self { bits: 64, index_bits: 64, align: Align::of(8) }
    }
}

const COMMON_SPACES: usize = 10;

/// What LLVM's data layout string says, as far as GPU targets differ in it.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct DataLayout {
    /// The pointers of the spaces that GPUs have, by number.
    common: [Pointer; COMMON_SPACES],
    /// The spaces that the string names.
    named: SmallVec<[(Space, Pointer); 10]>,
    /// The integer widths that the string names, with their alignments.
    ints: SmallVec<[(u32, Align); 4]>,
}

impl DataLayout {
    /// The key of the module attribute that holds the string.
    pub const KEY: &str = "llvm.data_layout";
    /// The key of the module attribute that holds the target triple.
    pub const TRIPLE_KEY: &str = "llvm.target_triple";

    /// Reads a layout string; `None` if it is malformed or big-endian.
    pub fn parse(text: &str) -> Option<Self> {
        let mut layout = Self::default();
        let align = |bits: u32| Align::new(u64::from(bits / 8));
        let width = |bits: u32| ((8..=256).contains(&bits) && bits.is_multiple_of(8)).then_some(bits as u16);
        for entry in text.as_bytes().split(|&byte| byte == b'-') {
            match entry {
                [b'E', ..] => return None,
                [b'p', rest @ ..] => {
                    let kinds = rest.iter().take_while(|kind| matches!(kind, b'u' | b'e')).count();
                    let ([space, bits, abi, _, index], count @ 3..) = numbers(&rest[kinds..])? else { return None };
                    let (bits, index_bits) = (width(bits)?, width(if count > 4 { index } else { bits })?.min(64));
                    layout
                        .named
                        .push((Space(space.try_into().ok()?), Pointer { bits, index_bits, align: align(abi)? }));
                }
                [b'i', rest @ ..] => {
                    let ([bits, abi, ..], 2..) = numbers(rest)? else { return None };
                    layout.ints.push((bits, align(abi)?));
                }
                _ => {}
            }
        }
        layout.common = [layout.find_pointer(Space::GENERIC); _];
        for &(space, pointer) in layout.named.iter().rev().filter(|entry| usize::from(entry.0.0) < COMMON_SPACES) {
            layout.common[usize::from(space.0)] = pointer;
        }
        Some(layout)
    }

    /// The layout that a module names; without one, every pointer has 64 bits.
    pub fn of(module: &Module) -> Self {
        module.attrs.str(&module.cx, Self::KEY).and_then(Self::parse).unwrap_or_default()
    }

    #[cold]
    fn find_pointer(&self, space: Space) -> Pointer {
        let named = |space| self.named.iter().find(|entry| entry.0 == space);
        named(space).or_else(|| named(Space::GENERIC)).map(|entry| entry.1).unwrap_or_default()
    }

    #[inline]
    fn pointer(&self, space: Space) -> Pointer {
        self.common.get(usize::from(space.0)).copied().unwrap_or_else(|| self.find_pointer(space))
    }

    /// The integer type as wide as a pointer into `space`.
    #[inline]
    pub fn address_type(&self, space: Space) -> Type {
        Type::int(self.pointer(space).bits.into())
    }

    /// The integer type in which offsets from a pointer into `space` wrap. It has at most 64 bits.
    #[inline]
    pub fn index_type(&self, space: Space) -> Type {
        Type::int(self.pointer(space).index_bits.into())
    }

    /// The bits of a number, a pointer or a vector of them; zero for any other type.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        let scalar = |ty: Type| ty.scalar_bits().or_else(|| Some(self.pointer(ty.space()?).bits.into()));
        scalar(ty).or_else(|| Some(ty.lanes()? * scalar(ty.element())?)).unwrap_or(0)
    }

    /// The bytes that a load or a store of `ty` touches.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.bits(ty).div_ceil(8).into()
    }

    /// The distance between the elements of an array of `ty`.
    pub fn stride(&self, ty: Type) -> u64 {
        let mask = self.align(ty).bytes() - 1;
        (self.store_size(ty) + mask) & !mask
    }

    /// The alignment that the ABI gives `ty`.
    pub fn align(&self, ty: Type) -> Align {
        let natural = Align::of(self.store_size(ty).next_power_of_two());
        match (ty.space(), ty.int_bits()) {
            (Some(space), _) => self.pointer(space).align,
            // A width that the string does not name is aligned as the next wider one, or else as the widest.
            (_, Some(bits @ 65..)) => {
                let wide = || self.ints.iter().filter(|entry| entry.0 >= 64);
                wide().filter(|entry| entry.0 >= bits).min().or(wide().max()).map_or(Align::of(8), |entry| entry.1)
            }
            _ => natural,
        }
    }
}

/// Up to five numbers with colons between them, and their count. One that is left out is zero.
#[inline]
fn numbers(text: &[u8]) -> Option<([u32; 5], usize)> {
    let (mut numbers, mut last) = ([0u32; 5], 0);
    for &byte in text {
        match (byte, numbers.get_mut(last)?) {
            (b':', _) => last += 1,
            (_, number) => *number = number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?)?,
        }
    }
    Some((numbers, last + 1))
}
