//! The `nvptx` dialect: PTX instructions as ops.
//!
//! A value's type is its register class: `i1`, `i16`, `i32`, `i64` or `i128`, and `none` for the carry flag. Immediates
//! and symbols are constant ops, which an instruction takes in place of a register.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{Align, EnumSpelling, Ident, Props, Traits, dialect, prop_enum, props};

prop_enum! {
    /// The type suffix of an instruction.
    pub enum Kind as EnumSpelling::String => {
        None "none", Pred "pred", B16 "b16", B32 "b32", B64 "b64", B128 "b128", U8 "u8", U16 "u16", U32 "u32", U64 "u64",
        S8 "s8", S16 "s16", S32 "s32", S64 "s64", F16 "f16", F16x2 "f16x2", BF16 "bf16", BF16x2 "bf16x2", F32 "f32", F64 "f64",
    }

    /// The modifier that follows an instruction's name.
    pub enum Mode as EnumSpelling::String => {
        None "none", Lo "lo", Hi "hi", Wide "wide", Carry "cc", Left "l.wrap", Right "r.wrap", Nan "NaN",
        Nearest "rn", NearestInt "rni", ZeroInt "rzi", DownInt "rmi", UpInt "rpi", Approx "approx", Full "full",
        Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge", Num "num",
        Equ "equ", Neu "neu", Ltu "ltu", Leu "leu", Gtu "gtu", Geu "geu", Unordered "nan",
    }

    /// Where a load or a store goes.
    pub enum StateSpace as EnumSpelling::String => {
        Generic "generic", Global "global", Shared "shared", Const "const", Local "local", Param "param",
        Cluster "shared::cluster", ReadOnly "global.nc",
    }

    /// How a load or a store is ordered.
    pub enum Semantics as EnumSpelling::String => {
        Weak "weak", Volatile "volatile", Relaxed "relaxed", Acquire "acquire", Release "release",
    }

    /// The threads that an ordering concerns.
    pub enum Reach as EnumSpelling::String => { None "none", Block "cta", Cluster "cluster", Gpu "gpu", System "sys" }
}

props! {
    /// The suffixes of an arithmetic instruction, in the order in which they print.
    pub struct Suffixes {
        /// The modifier.
        mode "mode": Mode,
        /// Denormals are flushed to zero.
        ftz "ftz": bool,
        /// The type.
        kind "type": Kind,
        /// The type of a conversion's operand.
        source "source": Kind,
    }

    /// The properties of a load or a store. With several values it is a vector access.
    pub struct Memory {
        /// The ordering.
        semantics "semantics": Semantics,
        /// The threads that the ordering concerns.
        reach "scope": Reach,
        /// The state space.
        space "space": StateSpace,
        /// The type of each value.
        kind "type": Kind,
        /// The bytes added to the address.
        offset "offset": i32,
    }

    /// The properties of `nvptx.immediate`.
    pub struct Bits {
        /// The number, or the bits of a float.
        value "value": i64,
    }

    /// The properties of `nvptx.symbol`.
    pub struct Name {
        /// The function or the variable.
        symbol "symbol": Ident,
    }

    /// The properties of `nvptx.parameter`.
    pub struct Number {
        /// Which parameter.
        index "index": u32,
    }

    /// The properties of `nvptx.local`.
    pub struct Object {
        /// Its bytes.
        size "size": u32,
        /// Its alignment.
        align "alignment": Option<Align>,
    }

    /// The properties of `nvptx.text`.
    pub struct Template {
        /// The text. `$0` is the first result, the operands come after the results, and `$$` is a dollar sign.
        text "text": Option<Ident>,
        /// It can go if its results are unused.
        is_removable "removable": bool,
        /// This many of the last operands are no part of the text: each is the first value of the result of its rank.
        tied "tied": u16,
    }

    /// The properties of `nvptx.bra` and `nvptx.bra_if`.
    pub struct Jump {

        /// The loop that it closes must not be unrolled.
        no_unroll "no_unroll": bool,
    }
}

fn load_traits(props: u64) -> Traits {
    Traits::MACHINE | if Memory::unpack(props).semantics == Semantics::Weak { Traits::READS } else { Traits::empty() }
}

fn text_traits(props: u64) -> Traits {
    Traits::MACHINE | if Template::unpack(props).is_removable { Traits::REMOVABLE } else { Traits::empty() }
}

macro_rules! instructions {
    ($($(#[doc = $doc:literal])* $op:ident $name:literal),* $(,)?) => { dialect! {
        "nvptx" in slot 11;

        /// A number in an instruction. Its type is `f32` or `f64` if it is written as a float.
        Immediate "immediate" () -> (ANY) { bits: Bits } [MACHINE | PURE | CONSTANT];
        /// The name of a function or a variable.
        Symbol "symbol" () -> (ANY) { name: Name } [MACHINE | PURE | CONSTANT];
        /// The name of one of the function's parameters.
        Parameter "parameter" () -> (ANY) { number: Number } [MACHINE | PURE | CONSTANT];
        /// The name of the function's result.
        ReturnSlot "return_slot" () -> (ANY) [MACHINE | PURE | CONSTANT];
        /// The name of a variable in local memory, which this op declares.
        Local "local" () -> (ANY) { object: Object } [MACHINE | NO_MEMORY | REMOVABLE];

        /// Loads.
        Ld "ld" (address: ANY) -> (ANY; more) { memory: Memory } [MACHINE].refine(load_traits);
        /// Stores.
        St "st" (address: ANY, value: ANY; more) { memory: Memory } [MACHINE];
        /// `mov` of its operands, the lowest first, into one register.
        Pack "pack" (low: ANY, high: ANY) -> (ANY) [MACHINE | PURE];
        /// `mov` of the halves of a register into two.
        Unpack "unpack" (whole: ANY) -> (ANY, ANY) [MACHINE | PURE];
        /// Instructions as text: an intrinsic, an atomic, a call with its parameters, or inline assembly.
        Text "text" (; operands) -> (; results) { template: Template } [MACHINE].refine(text_traits);

        /// Jumps.
        Bra "bra" () { jump: Jump } [MACHINE | TERMINATOR].successors(1);
        /// Jumps to the first successor if the predicate holds, and else to the second.
        BraIf "bra_if" (predicate: BOOL) { jump: Jump } [MACHINE | TERMINATOR].successors(2);
        /// Jumps to the successor with this index, which must be one that it has.
        BraTable "bra_table" (index: INT) { jump: Jump } [MACHINE | TERMINATOR].any_successors();
        /// Returns.
        Ret "ret" () [MACHINE | TERMINATOR | RETURN];
        /// Ends the thread.
        Exit "exit" () [MACHINE | TERMINATOR];

        $($(#[doc = $doc])* $op $name (first: ANY; more) -> (ANY; flag) { suffixes: Suffixes } [MACHINE | PURE];)*
    } };
}

instructions! {
    /// Copies.
    Mov "mov",
    /// Adds.
    Add "add",
    /// Adds, with the carry flag.
    Addc "addc",
    /// Subtracts.
    Sub "sub",
    /// Subtracts, with the carry flag as a borrow.
    Subc "subc",
    /// Multiplies.
    Mul "mul",
    /// Multiplies integers and adds.
    Mad "mad",
    /// Multiplies floats and adds, rounding once.
    Fma "fma",
    /// Divides.
    Div "div",
    /// The remainder.
    Rem "rem",
    /// The magnitude.
    Abs "abs",
    /// Negates.
    Neg "neg",
    /// The lesser.
    Min "min",
    /// The greater.
    Max "max",
    /// Bitwise and.
    And "and",
    /// Bitwise or.
    Or "or",
    /// Bitwise exclusive or.
    Xor "xor",
    /// Flips every bit.
    Not "not",
    /// Shifts left.
    Shl "shl",
    /// Shifts right.
    Shr "shr",
    /// A funnel shift.
    Shf "shf",
    /// Picks bytes from two registers.
    Prmt "prmt",
        /// Reads a field of bits.
    Bfe "bfe",
    /// Counts the set bits.
    Popc "popc",
    /// Counts the leading zeros.
    Clz "clz",
    /// Reverses the bits.
    Brev "brev",
    /// Compares.
    Setp "setp",
    /// Picks one of two values.
    Selp "selp",
    /// Converts.
    Cvt "cvt",
    /// The second operand with the sign of the first.
    Copysign "copysign",
    /// The reciprocal.
    Rcp "rcp",
    /// The square root.
    Sqrt "sqrt",
    /// One over the square root.
    Rsqrt "rsqrt",
    /// A power of two.
    Ex2 "ex2",
    /// The logarithm to base 2.
    Lg2 "lg2",
}
