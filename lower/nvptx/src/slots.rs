//! How parameters and results are declared in the `.param` space, as LLVM declares them.

use std::fmt::Write;

use stepwell_dialects::DataLayout;
use stepwell_dialects::abi::{self, Param, Passing};
use stepwell_ir::{Align, Type};

/// The most that a parameter's own slot may be aligned.
const MAX_ALIGN: Align = Align::of(128);

/// One parameter or result.
pub struct Slot<'a> {
    pub param: &'a Param,
    /// The indices of its values.
    pub values: std::ops::Range<usize>,
    pub size: u32,
    pub align: Align,
    /// Whether it is declared as a number, not as an array of bytes.
    pub is_scalar: bool,
}

/// The slots of parameters whose values have these types. A device function's narrow integers take 32 bits.
pub fn slots<'a>(layout: &DataLayout, params: &'a [Param], types: &[Type], is_kernel: bool) -> Vec<Slot<'a>> {
    let slot = |(param, values): (&'a Param, std::ops::Range<usize>)| {
        let (size, align, is_scalar) = match param.passing {
            Passing::Parts { size, align, .. } | Passing::ByVal { size, align } | Passing::ByRef { size, align } => {
                (size.max(1), align, false)
            }
            Passing::Value => {
                let ty = types[values.start];
                let size = layout.store_size(ty).max(if ty.is_int() && !is_kernel { 4 } else { 1 });
                (size as u32, Align::of(size), !(ty.is_float() && size == 2))
            }
        };
        Slot { param, values, size, align: align.min(MAX_ALIGN), is_scalar }
    };
    abi::with_values(params).map(slot).collect()
}

/// The one slot that all of a function's results share.
pub fn result_param(layout: &DataLayout, results: &[Param], types: &[Type]) -> Option<Param> {
    let [_, _, ..] = results else { return results.first().cloned() };
    let (mut offsets, mut size, mut align) = (Vec::new(), 0u32, Align::BYTE);
    for slot in slots(layout, results, types, true) {
        let start = size.next_multiple_of(slot.align.bytes() as u32);
        offsets.extend(slot.values.clone().map(|value| start + slot.offset_of(value)));
        (size, align) = (start + slot.size, align.max(slot.align));
    }
    Some(Param {
        passing: Passing::Parts { size: size.next_multiple_of(align.bytes() as u32), align, offsets },
        ..Param::default()
    })
}

impl Slot<'_> {
    /// Where the value with this index lies in the slot.
    pub fn offset_of(&self, value: usize) -> u32 {
        if let Passing::Parts { offsets, .. } = &self.param.passing { offsets[value - self.values.start] } else { 0 }
    }

    /// Writes the declaration, with a name in pieces.
    pub fn declare(&self, name: &[&str], out: &mut impl Write) {
        let (mut first, mut second) = (itoa::Buffer::new(), itoa::Buffer::new());
        let (before, after): ([&str; 3], &[&str]) = match self.is_scalar {
            true => ([if self.size == 1 { ".param .u" } else { ".param .b" }, first.format(8 * self.size), " "], &[]),
            false => {
                ([".param .align ", first.format(self.align.bytes()), " .b8 "], &["[", second.format(self.size), "]"])
            }
        };
        [&before, name, after].into_iter().flatten().for_each(|piece| _ = out.write_str(piece));
    }
}
