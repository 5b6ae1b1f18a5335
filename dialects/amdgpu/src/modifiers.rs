//! The properties of machine ops.

use stepwell_ir::{EnumSpelling, FieldKind, FieldValue, Ident, prop_enum, props};

/// An unsigned field of `N` bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Bits<const N: u32>(pub u16);

impl<const N: u32> Bits<N> {
    /// Whether the bit at `index` is set.
    #[inline]
    pub fn get(self, index: usize) -> bool {
        self.0 >> index & 1 != 0
    }

    /// Sets or clears the bit at `index`.
    #[inline]
    pub fn set(&mut self, index: usize, on: bool) {
        self.0 = self.0 & !(1 << index) | u16::from(on) << index;
    }
}

impl<const N: u32> FieldValue for Bits<N> {
    const BITS: u32 = N;
    const KIND: FieldKind = FieldKind::Unsigned;

    #[inline]
    fn to_field(self) -> u64 {
        self.0.into()
    }

    #[inline]
    fn from_field(bits: u64) -> Self {
        Self(bits as u16)
    }
}

/// A bit for each source.
pub type Lanes = Bits<3>;

prop_enum! {
    /// The extra word of a short vector instruction.
    pub enum Extension as EnumSpelling::String => { None "none", Sdwa "sdwa", Dpp "dpp" }

    /// The part of a register that SDWA reads or writes.
    pub enum Select as EnumSpelling::String => {
        Dword "DWORD", Byte0 "BYTE_0", Byte1 "BYTE_1", Byte2 "BYTE_2", Byte3 "BYTE_3", Word0 "WORD_0", Word1 "WORD_1",
    }
}

props! {
    /// The modifiers of a vector ALU instruction.
    pub struct Alu {
        /// The sources that are negated; in a packed instruction, for the low half.
        neg "neg": Lanes,
        /// The sources whose magnitude is taken; in a packed instruction, those negated for the high half.
        abs "abs": Lanes,
        /// The sources whose high half is read (for the low half of a packed result), then whether the result's is written.
        op_sel "op_sel": Bits<4>,
        /// The sources whose high half is read for the high half of a packed result.
        op_sel_hi "op_sel_hi": Lanes,
        /// The result saturates.
        clamp "clamp": bool,
        /// The extra word.
        extension "extension": Extension,
        /// SDWA: where the result goes. The other bits become zero.
        dst_sel "dst_sel": Select,
        /// SDWA: the part of the first source.
        src0_sel "src0_sel": Select,
        /// SDWA: the part of the second source.
        src1_sel "src1_sel": Select,
        /// SDWA: the sources whose part is sign-extended.
        sext "sext": Lanes,
        /// DPP: which lane each lane reads.
        dpp_ctrl "dpp_ctrl": Bits<9>,
        /// DPP: the rows that are written.
        row_mask "row_mask": Bits<4>,
        /// DPP: the banks that are written.
        bank_mask "bank_mask": Bits<4>,
        /// DPP: a lane with nothing to read gets zero, and is written.
        bound_ctrl "bound_ctrl": bool,
    }

    /// The modifiers of a matrix instruction.
    pub struct Matrix {
        /// How many blocks of A one block is broadcast to, as a power of two.
        cbsz "cbsz": Bits<3>,
        /// The block of A that is broadcast.
        abid "abid": Bits<4>,
        /// How the lanes of B are permuted; for `f64`, which sources are negated.
        blgp "blgp": Bits<3>,
    }

    /// The modifiers of a memory instruction, and what the scheduler knows of it.
    pub struct Memory {
        /// The bytes added to the address. A paired LDS access has its two offsets in the low bytes.
        offset "offset": i32,
        /// The low bit of the cache scope; `glc` on scalar loads and on GFX6.
        sc0 "sc0": bool,
        /// The high bit of the cache scope.
        sc1 "sc1": bool,
        /// The data is not kept in the caches; `slc` on GFX6.
        nt "nt": bool,
        /// The vector address of a buffer access has an offset.
        offen "offen": bool,
        /// The vector address of a buffer access starts with an index.
        idxen "idxen": bool,
        /// The vector address of a buffer access is 64 bits wide.
        addr64 "addr64": bool,
        /// It is volatile or atomic, and keeps its place among all accesses.
        ordered "ordered": bool,
        /// No store can change what it loads.
        invariant "invariant": bool,
        /// Accesses to one address space with different objects, neither of them zero, do not overlap.
        object "object": u8,
    }

    /// The number of a constant, or the immediate of a scalar instruction.
    pub struct Immediate {
        /// The bits.
        value "value": u32,
    }

    /// An address that the linker or the loader knows.
    pub struct SymbolRef {
        /// The function or global.
        name "symbol": Ident,
        /// The bytes added to its address.
        addend "addend": i32,
        /// The address is that of its entry in the global offset table.
        got "got": bool,
    }
}
