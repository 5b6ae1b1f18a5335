//! The `sw` dialect: what LLVM IR and our passes need, and upstream's portable dialects lack.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{Align, Attrs, Body, Build, Context, Ident, Op, Opcode, Props, Traits, Value, dialect, props};

use crate::arith::FastMath;
use crate::checks::*;
use crate::memory::{Access, store_traits};
use crate::ptr::{PTR, PTRS};

props! {
    /// The properties of `sw.address_of`.
    pub struct SymbolName {
        /// The function or global.
        name "symbol": Ident,
    }

    /// The properties of a stack allocation.
    pub struct Allocation {
        /// Its bytes; zero for `sw.dynamic_alloca`.
        size "size": u32,
        /// Its alignment.
        align "alignment": Option<Align>,
    }

    /// The properties of `sw.address`.
    pub struct Immediate {
        /// The bytes that the instruction adds itself.
        offset "offset": i64,
    }

    /// The properties of a block copy. Packed, they read as an [`Access`] of the destination.
    pub struct Transfer {
        /// The alignment of the destination.
        align "alignment": Option<Align>,
        /// Every byte must be moved exactly once.
        volatile "volatile_": bool,
    }

    /// The properties of `sw.inline_asm`.
    pub struct Assembly {
        /// The text, with `$0` and the like for operands, results first.
        template "asm_string": Option<Ident>,
        /// LLVM's constraint list.
        constraints "constraints": Option<Ident>,
        /// It does more than compute its results.
        has_side_effects "has_side_effects": bool,
    }
}

impl Assembly {
    /// The properties of LLVM's inline assembly. One that clobbers memory or has no output is there for its effects.
    pub fn new(cx: &Context, template: &str, constraints: &str, is_volatile: bool) -> Self {
        let has_side_effects = is_volatile || !constraints.contains('=') || constraints.contains("~{memory}");
        Self { template: Some(cx.ident(template)), constraints: Some(cx.ident(constraints)), has_side_effects }
    }
}

/// The key of a block copy's attribute that gives the alignment of its source in bytes.
pub const SOURCE_ALIGNMENT: &str = "source_alignment";

fn assembly_traits(props: u64) -> Traits {
    let effects = if Assembly::unpack(props).has_side_effects { Traits::empty() } else { Traits::READS };
    effects | Traits::CONVERGENT | Traits::DIVERGENT | Traits::MAY_FAULT
}

dialect! {
    "sw" in slot 8;

    /// A global variable. [`Global`](crate::global::Global) describes its attributes.
    GlobalVariable "global" () [SYMBOL].named(&["sym_name"]).verify_symbol(verify_global);
    /// The address of a function or a global.
    AddressOf "address_of" () -> (PTR) { symbol: SymbolName } [PURE | CONSTANT].verify_place(verify_address_of);
    /// Calls the function at an address.
    CallIndirect "call_indirect" (callee: PTR; arguments) -> (; results) [].verify(verify_passing);
    /// Runs assembly text of the target.
    InlineAsm "inline_asm" (; inputs) -> (; outputs) { assembly: Assembly } [].refine(assembly_traits);
    /// Stops the kernel with an error.
    Trap "trap" () [];
    /// Stops in the debugger.
    DebugTrap "debug_trap" () [];
    /// The processor's cycle counter.
    CycleCounter "cycle_counter" () -> (I64) [NO_MEMORY];
    /// A counter that runs at a fixed rate.
    SteadyCounter "steady_counter" () -> (I64) [NO_MEMORY];

    /// Memory of one thread, until the function returns. It stands in the entry block.
    Alloca "alloca" () -> (PTR) { allocation: Allocation } [NO_MEMORY | REMOVABLE];
    /// Memory of one thread, new each time that the op runs.
    DynamicAlloca "dynamic_alloca" (bytes: INT) -> (PTR) { allocation: Allocation } [NO_MEMORY | REMOVABLE]
        .verify(ends_in_scalar);
    /// The top of the stack of dynamic allocations.
    StackSave "stack_save" () -> (PTR) [NO_MEMORY | REMOVABLE];
    /// Frees the dynamic allocations made since an `sw.stack_save`.
    StackRestore "stack_restore" (top: PTR) [];

    /// A pointer's address, as an integer of the pointer's width.
    PtrToInt "ptr_to_int" (pointer: PTRS) -> (INT) [PURE | ELEMENTWISE].verify(same_lanes);
    /// A pointer, from an integer of its width.
    IntToPtr "int_to_ptr" (address: INT) -> (PTRS) [PURE | ELEMENTWISE].verify(same_lanes);
    /// The same place, or null, as a pointer of another address space.
    SpaceCast "space_cast" (pointer: PTRS) -> (PTRS) [PURE | ELEMENTWISE].verify(same_lanes);
    /// `base`, plus an optional 32-bit unsigned `index`, plus a constant: a form that the target's accesses take.
    /// It stands just before the one access that uses it.
    Address "address" (base: PTR; index) -> (SameAs(base)) { immediate: Immediate } [NO_MEMORY | REMOVABLE]
        .verify(verify_address);

    /// Updates memory in one step, and gives the old value.
    AtomicRmw "atomic_rmw" (address: PTR, value: ANY) -> (SameAs(value)) { access: Access } [DIVERGENT]
        .verify(accesses_data);
    /// Stores `new` if memory holds `expected`, in one step, and gives the old value.
    CompareExchange "compare_exchange" (address: PTR, expected: ANY, new: SameAs(expected)) -> (SameAs(expected))
        { access: Access } [DIVERGENT].verify(accesses_data);
    /// Orders the accesses before it with those after it.
    Fence "fence" () { access: Access } [];
    /// Copies bytes between ranges that are the same or do not overlap.
    MemCopy "memcpy" (destination: PTR, source: PTR, bytes: INT) { transfer: Transfer } []
        .refine(store_traits).named(&[SOURCE_ALIGNMENT]).verify(ends_in_scalar);
    /// Copies bytes between ranges that may overlap.
    MemMove "memmove" (destination: PTR, source: PTR, bytes: INT) { transfer: Transfer } []
        .refine(store_traits).named(&[SOURCE_ALIGNMENT]).verify(ends_in_scalar);
    /// Fills a range with one byte.
    MemSet "memset" (destination: PTR, byte: INT, bytes: INT) { transfer: Transfer } [].refine(store_traits)
        .verify(verify_memset);

    /// Its operand, of which passes may assume nothing that the operand's flags promise.
    Freeze "freeze" (value: ANY) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// The same bits as a type of another shape. Lane 0 has the lowest bits.
    Repack "repack" (value: ANY) -> (ANY) [PURE].verify(same_total_width);
    /// Reads the lane at an unsigned index. The result is unspecified if there is none.
    ExtractLane "extract_lane" (vector: VECTOR, index: INT) -> (ElementOf(vector)) [PURE].verify(ends_in_scalar);
    /// Replaces the lane at an unsigned index. The result is unspecified if there is none.
    InsertLane "insert_lane" (vector: VECTOR, value: ElementOf(vector), index: INT) -> (SameAs(vector)) [PURE]
        .verify(ends_in_scalar);

    /// The high half of the product of signed integers.
    MulHighS "mul_high_s" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The high half of the product of unsigned integers.
    MulHighU "mul_high_u" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// `lhs + rhs + carry`, and whether that wrapped as unsigned.
    AddCarry "add_carry" (lhs: INT, rhs: SameAs(lhs), carry: BOOL) -> (SameAs(lhs), BOOL) [PURE | COMMUTATIVE];
    /// `lhs - rhs - borrow`, and whether that wrapped as unsigned.
    SubBorrow "sub_borrow" (lhs: INT, rhs: SameAs(lhs), borrow: BOOL) -> (SameAs(lhs), BOOL) [PURE];
    /// Adds signed integers, stopping at the ends of their range.
    AddSatS "add_sat_s" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Adds unsigned integers, stopping at the end of their range.
    AddSatU "add_sat_u" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Subtracts signed integers, stopping at the ends of their range.
    SubSatS "sub_sat_s" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE];
    /// Subtracts unsigned integers, stopping at zero.
    SubSatU "sub_sat_u" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE];
    /// The high half of `high:low` shifted left by `amount` modulo the width.
    FunnelLeft "funnel_left" (high: INT, low: SameAs(high), amount: SameAs(high)) -> (SameAs(high)) [PURE | ELEMENTWISE];
    /// The low half of `high:low` shifted right by `amount` modulo the width.
    FunnelRight "funnel_right" (high: INT, low: SameAs(high), amount: SameAs(high)) -> (SameAs(high)) [PURE | ELEMENTWISE];
    /// Reverses the bytes.
    ByteSwap "byte_swap" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// Reverses the bits.
    BitReverse "bit_reverse" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];

    /// As `arith.fptosi`, but stops at the ends of the range and gives zero for NaN.
    FPToSISat "fptosi_sat" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE].verify(same_lanes);
    /// As `arith.fptoui`, but stops at the ends of the range and gives zero for NaN.
    FPToUISat "fptoui_sat" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE].verify(same_lanes);
    /// The value as the hardware would have computed it: NaNs quiet, and denormals flushed if the function does that.
    Canonicalize "canonicalize" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// `value` times 2 to the power of an `i32`.
    Ldexp "ldexp" (value: FLOAT, exponent: INT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE]
        .verify(same_operand_lanes);
    /// The fraction that C's `frexp` gives.
    FrexpFraction "frexp_fraction" (value: FLOAT) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// The exponent that C's `frexp` gives, as an `i32`; zero for an infinity or NaN.
    FrexpExponent "frexp_exponent" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE].verify(same_lanes);
    /// The hardware's `f32` estimate of `1 / value`, within 1 ulp. Denormal operands and results may count as zero.
    RcpEstimate "rcp_estimate" (value: F32) -> (F32) [PURE];
    /// The hardware's `f32` estimate of `1 / sqrt(value)`, within 2 ulp. Denormal operands may count as zero.
    RsqrtEstimate "rsqrt_estimate" (value: F32) -> (F32) [PURE];
    /// The hardware's `f32` estimate of `2^value`, within 2 ulp. Denormal results may be zero.
    Exp2Estimate "exp2_estimate" (value: F32) -> (F32) [PURE];
    /// The hardware's `f32` estimate of `log2(value)`, within 2 ulp or 2^-22. Denormal operands may count as zero.
    Log2Estimate "log2_estimate" (value: F32) -> (F32) [PURE];
}

/// The arguments of a `func.call` or an `sw.call_indirect`.
pub fn call_arguments(body: &Body, op: Op) -> &[Value] {
    &body.operands(op)[usize::from(body.opcode(op) == CallIndirect)..]
}

/// Builds a block copy or fill, given the alignments of its destination and its source.
pub fn transfer(
    b: &mut impl Build,
    opcode: Opcode,
    operands: &[Value],
    [align, source]: [Option<Align>; 2],
    volatile: bool,
) {
    let op = b.op(opcode, operands, &[], Transfer { align, volatile }.pack());
    let (cx, mut attrs) = (b.body().cx(), Attrs::default());
    source.inspect(|align| attrs.set(cx, SOURCE_ALIGNMENT, cx.int_attr(align.bytes() as i64)));
    let attrs = attrs.intern(cx);
    b.body_mut().set_attrs(op, attrs);
}
