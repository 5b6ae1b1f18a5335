//! The layout of a kernel's argument segment.

use stepwell_dialects::DataLayout;
use stepwell_dialects::abi::{self, ParamFlags, Passing, Signature};
use stepwell_dialects::func::{self};
use stepwell_ir::{Align, Context, Symbol};

/// Where a kernel's parameters lie in its argument segment.
pub(crate) struct KernelArguments {
    pub signature: Signature,
    /// The offset and size of each parameter.
    pub params: Vec<(u32, u32)>,
    /// The offset of each SSA value.
    pub values: Vec<u32>,
    /// The end of the last parameter.
    pub end: u32,
    pub align: Align,
}

impl KernelArguments {
    /// The bytes of the hidden arguments.
    pub const HIDDEN_BYTES: u32 = 256;

    pub fn of(cx: &Context, layout: &DataLayout, kernel: &Symbol) -> Self {
        let (signature, types) = (Signature::of_function(cx, kernel), func::types(cx, kernel).0);
        let (mut params, mut values, mut end, mut most_align) = (Vec::new(), Vec::new(), 0u32, Align::of(4));
        for (param, range) in abi::with_values(&signature.params) {
            let (size, align) = match param.passing {
                Passing::Value => (layout.stride(types[range.start]) as u32, layout.align(types[range.start])),
                Passing::Parts { size, align, .. }
                | Passing::ByVal { size, align }
                | Passing::ByRef { size, align } => (size, align),
            };
            let offset = u64::from(end).next_multiple_of(align.bytes()).min(1 << 30) as u32;
            match &param.passing {
                Passing::Parts { offsets, .. } => {
                    values.extend(offsets.iter().map(|part| offset.saturating_add(*part)))
                }
                _ => values.push(offset),
            }
            params.push((offset, size));
            (end, most_align) = (offset + size.min(1 << 30), most_align.max(align));
        }
        Self { signature, params, values, end, align: most_align }
    }

    /// Where the hidden arguments start.
    pub fn hidden_offset(&self) -> u32 {
        self.end.next_multiple_of(8)
    }

    /// The words of the leading `inreg` parameters that fit in `room` scalar registers.
    pub fn preloadable_words(&self, room: u32) -> u32 {
        let wanted = self.signature.params.iter().take_while(|param| param.flags.contains(ParamFlags::INREG));
        let ends = wanted.zip(&self.params).map(|(_, &(offset, size))| offset.saturating_add(size).div_ceil(4));
        ends.take_while(|&end| end <= room).last().unwrap_or(0)
    }
}
