//! What the table says of one instruction.

use stepwell_ir::{OpInfo, Props, Traits, Type};

use crate::{Alu, Bank, Immediate, Matrix, Memory, Reg};

/// An encoding family.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs)]
pub enum Format {
    /// No instruction; it is gone or expanded before encoding.
    Pseudo,
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    /// Also encoded as VOP3, with 0x140 added to its number, and as SDWA or DPP.
    Vop1,
    /// Also encoded as VOP3, with 0x100 added to its number, and as SDWA or DPP.
    Vop2,
    /// Also encoded as VOP3, with the same number, and as SDWA.
    Vopc,
    /// With a [`Kind::Mask`] as its second result, this is the manual's VOP3B.
    Vop3,
    Vop3p,
    /// The matrix instructions, which share VOP3P's numbers.
    Mfma,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
}

impl Format {
    /// Whether the scalar ALU runs it.
    #[inline]
    pub const fn is_salu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc)
    }

    /// Whether the vector ALU or the matrix unit runs it.
    #[inline]
    pub const fn is_valu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 | Self::Vop3p | Self::Mfma)
    }

    /// Whether it goes through the vector memory pipeline.
    #[inline]
    pub const fn is_vmem(self) -> bool {
        matches!(self, Self::Flat | Self::Global | Self::Scratch | Self::Mubuf)
    }

    /// Whether its properties are a [`Memory`].
    #[inline]
    pub const fn is_memory(self) -> bool {
        self.is_vmem() || matches!(self, Self::Smem | Self::Ds)
    }
}

/// What a source or a result holds. The numbers may be in any bank that the format allows, or constants.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum Kind {
    B16,
    F16,
    B32,
    F32,
    B64,
    F64,
    /// Two 16-bit integers.
    PkB16,
    /// Two `f16`.
    PkF16,
    /// Two `f32`.
    PkF32,
    /// This many scalar registers.
    S(u8),
    /// This many vector registers. Memory and matrix instructions also take accumulation registers for data.
    V(u8),
    /// One accumulation register.
    A,
    /// A bit for each lane in two scalar registers, which are `vcc` in the short encodings.
    Mask,
    /// `vcc`, which the assembly does not name.
    Vcc,
    /// `scc`, which the assembly does not name.
    Scc,
    /// `m0`, which the assembly does not name.
    M0,
    /// A constant that always follows the instruction.
    Literal,
}

impl Kind {
    /// Its 32-bit words.
    #[inline]
    pub const fn words(self) -> usize {
        match self {
            Self::B64 | Self::F64 | Self::PkF32 | Self::Mask | Self::Vcc => 2,
            Self::S(words) | Self::V(words) => words as usize,
            _ => 1,
        }
    }

    /// Whether `neg` and `abs` apply to it.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::PkF16 | Self::PkF32)
    }
}

bitflags::bitflags! {
    /// What an instruction does besides computing its results.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Flags: u32 {
        /// Writes `scc`.
        const SCC = 1 << 0;
        /// Writes `exec`.
        const EXEC = 1 << 1;
        /// Its first two sources can be swapped.
        const COMMUTES = 1 << 2;
        /// Reads the old value of its first result.
        const TIED = 1 << 3;
        /// Reads memory.
        const LOAD = 1 << 4;
        /// Writes memory. With `LOAD` it is an atomic, and a vector one gives its result only with `sc0`.
        const STORE = 1 << 5;
        /// Has another effect; nothing that touches memory or has an effect moves across it.
        const EFFECT = 1 << 6;
        /// Runs on the transcendental unit.
        const TRANS = 1 << 7;
        /// Is a dot product, which has hazards of its own.
        const DOT = 1 << 8;
        /// Takes `op_sel` in VOP3.
        const OP_SEL = 1 << 9;
        /// Has only its short encoding.
        const SHORT = 1 << 10;
        /// An LDS access with two 8-bit offsets, in units of its element.
        const PAIRED = 1 << 11;
        /// Its paired offsets are in units of 64 elements.
        const STRIDE64 = 1 << 12;
        /// A load that writes LDS at `m0` in place of registers.
        const TO_LDS = 1 << 13;
        /// Its results must not share registers with its sources.
        const EARLY = 1 << 14;
        /// Ends a block, and has one successor.
        const JUMP = 1 << 15;
        /// Ends a block. It goes to its first successor if its condition holds, and else to the second.
        const BRANCH = 1 << 16;
        /// Ends a block, and has no successor.
        const END = 1 << 17;
        /// Has no operands, and stands in the entry block.
        const CONSTANT = 1 << 18;
        /// Its assembly has no 16-bit immediate, although its format does.
        const BARE = 1 << 19;
    }

    /// What a processor must have to run an instruction.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Features: u16 {
        /// Arithmetic on 16-bit numbers, alone and packed.
        const HALF = 1 << 0;
        /// Flat, global and scratch instructions.
        const FLAT = 1 << 1;
        /// Matrix instructions and accumulation registers.
        const MFMA = 1 << 2;
        /// Packed `f32` arithmetic and 64-bit moves.
        const PACKED_F32 = 1 << 3;
        /// `v_lshl_add_u64`.
        const LSHL_ADD_64 = 1 << 4;
        /// Conversions of 8-bit floats.
        const FP8 = 1 << 5;
        /// Dot products.
        const DOT = 1 << 6;
    }
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its mnemonic, without a suffix for the encoding.
    pub name: &'static str,
    /// Its shortest encoding.
    pub format: Format,
    /// Its number in that encoding on gfx942.
    pub number: u16,
    /// What else it does.
    pub flags: Flags,
    /// What a processor must have for it.
    pub needs: Features,
    /// For a matrix instruction, its passes of four cycles.
    pub passes: u8,
    /// The words of all its results.
    pub result_words: u8,
    /// The words of all its sources.
    pub source_words: u8,
    kinds: [Kind; 6],
    /// The words of each of `kinds`.
    widths: [u8; 6],
    /// Where its results start in [`RESULT_TYPES`].
    first_type: u8,
    result_count: u8,
    kind_count: u8,
}

/// The results of every instruction are a run of these: vector words, then scalar ones, then `scc`.
static RESULT_TYPES: [Type; 50] = {
    let (mut types, mut index) = ([Bank::Scalar.ty(); 50], 0);
    while index < VECTORS_END {
        types[index as usize] = Bank::Vector.ty();
        index += 1;
    }
    types[SCALARS_END as usize] = Reg::SCC.ty();
    types[SCALARS_END as usize + 1] = Bank::Accumulator.ty();
    types
};
const VECTORS_END: u8 = 32;
const SCALARS_END: u8 = 48;

impl Row {
    pub(crate) const fn new(
        name: &'static str,
        format: Format,
        number: u16,
        results: &[Kind],
        sources: &[Kind],
    ) -> Self {
        let (mut kinds, mut widths, mut words, mut index) = ([Kind::B32; 6], [0; 6], [0; 2], 0);
        while index < results.len() + sources.len() {
            let is_source = index >= results.len();
            kinds[index] = if is_source { sources[index - results.len()] } else { results[index] };
            widths[index] = kinds[index].words() as u8;
            words[is_source as usize] += widths[index];
            index += 1;
        }
        let first_type = match results {
            [Kind::A] => SCALARS_END + 1,
            [] | [Kind::S(_) | Kind::Mask, ..] => SCALARS_END - words[0],
            _ if format.is_salu() => SCALARS_END - words[0],
            _ => VECTORS_END - widths[0],
        };
        Self {
            name,
            format,
            number,
            flags: Flags::empty(),
            needs: Features::empty(),
            passes: 0,
            result_words: words[0],
            source_words: words[1],
            kinds,
            widths,
            first_type,
            result_count: results.len() as u8,
            kind_count: index as u8,
        }
    }

    /// Its results, in the order of the assembly.
    #[inline]
    pub fn results(&self) -> &[Kind] {
        &self.kinds[..self.result_count.into()]
    }

    /// Its sources. A memory instruction has its vector address, its data, then its scalar address.
    #[inline]
    pub fn sources(&self) -> &[Kind] {
        &self.kinds[self.result_count.into()..self.kind_count.into()]
    }

    /// Its last source, which is where `scc`, `m0`, `vcc` or a mask stands.
    #[inline]
    pub fn last_source(&self) -> Option<Kind> {
        self.sources().last().copied()
    }

    /// Whether it is a vector instruction that reads one lane into a scalar register.
    #[inline]
    pub const fn reads_lane(&self) -> bool {
        self.result_count == 1 && matches!(self.kinds[0], Kind::S(1)) && self.format.is_valu()
    }

    /// The words of each result.
    #[inline]
    pub fn result_widths(&self) -> &[u8] {
        &self.widths[..self.result_count.into()]
    }

    /// The words of each source.
    #[inline]
    pub fn source_widths(&self) -> &[u8] {
        &self.widths[self.result_count.into()..self.kind_count.into()]
    }

    /// Whether a source has several words.
    #[inline]
    pub const fn has_wide_source(&self) -> bool {
        self.source_words != self.kind_count - self.result_count
    }

    /// The types of its results before they have registers, with `scc` if it writes that.
    #[inline]
    pub fn result_types(&self) -> &'static [Type] {
        let start = usize::from(self.first_type);
        &RESULT_TYPES[start..start + usize::from(self.result_words) + usize::from(self.has(Flags::SCC))]
    }

    /// Whether it has any of these flags.
    #[inline]
    pub const fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub(crate) const fn info(&self, name: &'static str) -> OpInfo {
        let info = OpInfo::new(name, Traits::MACHINE);
        let mut info = info.fields(match self.format {
            Format::Mfma => Matrix::FIELDS,
            format if format.is_valu() => Alu::FIELDS,
            format if format.is_memory() => Memory::FIELDS,
            _ => Immediate::FIELDS,
        });
        if self.has(Flags::CONSTANT) {
            info.traits = info.traits.union(Traits::PURE).union(Traits::CONSTANT);
        }
        if self.has(Flags::JUMP.union(Flags::BRANCH).union(Flags::END)) {
            info.traits = info.traits.union(Traits::TERMINATOR);
        }
        info.successors(self.has(Flags::JUMP) as u8 + 2 * self.has(Flags::BRANCH) as u8)
    }
}
