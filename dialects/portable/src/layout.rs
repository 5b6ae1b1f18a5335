//! The sizes of pointers and values in memory.

use smallvec::SmallVec;
use stepwell_ir::{Align, Module, Type};

use crate::{PointerType, Space};

/// What LLVM's data layout string says, as far as GPU targets differ in it.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct DataLayout {
    /// The spaces that the string names, each with the bits of a pointer, its alignment and the bits of an index.
    pointers: SmallVec<[(Space, u32, Align, u32); 10]>,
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
        let is_width = |bits: u32| (8..=256).contains(&bits) && bits.is_multiple_of(8);
        for entry in text.split('-') {
            let numbers = |rest: &str| -> Option<SmallVec<[u32; 5]>> {
                rest.split(':').map(|number| if number.is_empty() { Some(0) } else { number.parse().ok() }).collect()
            };
            match entry.split_at_checked(1) {
                Some(("E", _)) => return None,
                Some(("p", rest)) => {
                    let [space, bits, abi, ref more @ ..] = numbers(rest.trim_start_matches(['u', 'e']))?[..] else {
                        return None;
                    };
                    let index = more.get(1).copied().unwrap_or(bits);
                    (is_width(bits) && is_width(index)).then_some(())?;
                    layout.pointers.push((Space(space.try_into().ok()?), bits, align(abi)?, index));
                }
                Some(("i", rest)) => {
                    let [bits, abi, ..] = numbers(rest)?[..] else { return None };
                    layout.ints.push((bits, align(abi)?));
                }
                _ => {}
            }
        }
        Some(layout)
    }

    /// The layout that a module names; without one, every pointer has 64 bits.
    pub fn of(module: &Module) -> Self {
        module.attrs.str(&module.cx, Self::KEY).and_then(Self::parse).unwrap_or_default()
    }

    #[inline]
    fn pointer(&self, space: Space) -> (u32, Align, u32) {
        let named = |space| self.pointers.iter().find(|entry| entry.0 == space);
        named(space)
            .or_else(|| named(Space::GENERIC))
            .map_or((64, Align::of(8), 64), |entry| (entry.1, entry.2, entry.3))
    }

    /// The integer type as wide as a pointer into `space`.
    #[inline]
    pub fn address_type(&self, space: Space) -> Type {
        Type::int(self.pointer(space).0)
    }

    /// The integer type in which offsets from a pointer into `space` wrap.
    #[inline]
    pub fn index_type(&self, space: Space) -> Type {
        Type::int(self.pointer(space).2)
    }

    /// The bits of a number, a pointer or a vector of them; zero for any other type.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        let element = ty.element();
        let bits = element.scalar_bits().or_else(|| element.space().map(|space| self.pointer(space).0));
        bits.unwrap_or(0) * ty.lanes().unwrap_or(1)
    }

    /// The bytes that a load or a store of `ty` touches.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.bits(ty).div_ceil(8).into()
    }

    /// The distance between the elements of an array of `ty`.
    pub fn stride(&self, ty: Type) -> u64 {
        self.store_size(ty).next_multiple_of(self.align(ty).bytes())
    }

    /// The alignment that the ABI gives `ty`.
    pub fn align(&self, ty: Type) -> Align {
        let natural = Align::of(self.store_size(ty).next_power_of_two());
        match (ty.space(), ty.int_bits()) {
            (Some(space), _) => self.pointer(space).1,
            // A width that the string does not name is aligned as the next wider one, or else as the widest.
            (_, Some(bits @ 65..)) => {
                let wide = || self.ints.iter().filter(|entry| entry.0 >= 64);
                wide().filter(|entry| entry.0 >= bits).min().or(wide().max()).map_or(Align::of(8), |entry| entry.1)
            }
            _ => natural,
        }
    }
}
