//! The `llvm` dialect, as upstream's GPU conversions emit it. `convert-to-portable` rewrites it into the portable dialects.
//!
//! An op that a portable one stands for packs its properties as that one does.

mod props;
mod syntax;
pub mod types;

use stepwell_ir::define::constraints::*;
use stepwell_ir::dialect;

pub use self::props::*;
use self::syntax::*;
use crate::arith::{Exact, IntCompare};
use crate::cf::{self, Cases};
use crate::formats::{BINARY, CAST, NULLARY, RETURN, UNARY};
use crate::{nvvm, rocdl, vector};

const WRAPPING: &str = "$lhs, $rhs{ overflow<@overflowFlags>}$attrs : $type(lhs)";
const EXACT: &str = "{ exact@isExact} $lhs, $rhs$attrs : $type(lhs)";
const NON_NEGATIVE: &str = "{ nneg@nonNeg} $value$attrs : $type(value) to $result";
const COMPARE: &str = "\"@predicate\" $lhs, $rhs$attrs : $type(lhs)";
const INTRINSIC: &str = "($*)$attrs : $signature";
const ACCESS: &[&str] = &[
    "alignment",
    "syncscope",
    "invariantGroup",
    "nontemporal",
    "access_groups",
    "alias_scopes",
    "noalias_scopes",
    "tbaa",
];
const CALL: &[&str] =
    &["callee", "intrin", "op_bundle_sizes", "operandSegmentSizes", "arg_attrs", "res_attrs", "CConv", "TailCallKind"];

dialect! {
    "llvm" in slot 17 => .type_families(types::FAMILIES).types(types::TYPES).stands_in_for(&[nvvm::SLOT, rocdl::SLOT], print_intrinsic);

    /// A function. One without blocks is a declaration.
    Func "func" () [SYMBOL | FUNCTION].regions(1).parser(parse_func)
        .named(&["sym_name", "function_type", "linkage", "CConv", "visibility_", "unnamed_addr", "arg_attrs", "res_attrs"]);
    /// A global variable. Its region, if it has a block, computes the initial value.
    Global "mlir.global" () [SYMBOL].regions(1).parser(parse_global)
        .named(&["sym_name", "global_type", "linkage", "constant", "value", "alignment", "addr_space", "visibility_", "unnamed_addr"]);
    /// The address of a function or a global.
    AddressOf "mlir.addressof" () -> (ANY) [PURE].named(&["global_name"]).format("@global_name$attrs : $result");
    /// A number, or a vector or an array of them.
    Constant "mlir.constant" () -> (ANY) [PURE].named(&["value"]).format("(@value)$attrs : $result");
    /// A value whose bits are all zero.
    Zero "mlir.zero" () -> (ANY) [PURE].format(NULLARY);
    /// An unspecified value.
    Undef "mlir.undef" () -> (ANY) [PURE].format(NULLARY);
    /// An unspecified value.
    Poison "mlir.poison" () -> (ANY) [PURE].format(NULLARY);

    /// As `cf.br`.
    Br "br" () [TERMINATOR].successors(1).named(&["loop_annotation"]).format(cf::BRANCH);
    /// As `cf.cond_br`.
    CondBr "cond_br" (condition: BOOL) [TERMINATOR].successors(2).named(&["branch_weights", "loop_annotation"]).format(cf::CONDITIONAL_BRANCH);
    /// As `cf.switch`.
    Switch "switch" (flag: INT) { cases: Cases } [TERMINATOR].any_successors().parser(parse_switch);
    /// Leaves the function with its result.
    Return "return" (; result) [TERMINATOR | RETURN].format(RETURN);
    /// As `ub.unreachable`.
    Unreachable "unreachable" () [TERMINATOR].format("$attrs");
    /// Calls its `callee`, or else its first operand.
    Call "call" (; arguments) -> (; result) { flags: FastMath } [].named(CALL).parser(parse_call);
    /// Calls the intrinsic named by `intrin`. One that is in a target's table is read as that op.
    CallIntrinsic "call_intrinsic" (; arguments) -> (; result) { flags: FastMath } [].named(CALL).parser(parse_call).after_parse(choose_intrinsic);
    /// Runs assembly text of the target.
    InlineAsm "inline_asm" (; inputs) -> (; result) [].named(&["asm_string", "constraints", "has_side_effects"]).parser(parse_asm);

    /// Memory of one thread for so many values of `elem_type`.
    Alloca "alloca" (count: INT) -> (ANY) [NO_MEMORY | REMOVABLE].named(&["elem_type", "alignment"]).format("$count x @elem_type$attrs : $signature");
    /// The address of a part of an array of `elem_type`.
    GetElementPtr "getelementptr" (base: ANY; indices) -> (ANY) [PURE].named(&["elem_type", "noWrapFlags", INDICES]).parser(parse_gep);
    /// Reads a value from memory.
    Load "load" (address: ANY) -> (ANY) { access: Access } [].named(ACCESS)
        .format("{ volatile@volatile_} $address{ atomic{ syncscope(@syncscope)} @ordering}{ invariant@invariant}\
            { invariant_group@invariantGroup:unit}$attrs : $type(address) -> $result");
    /// Writes a value to memory.
    Store "store" (value: ANY, address: ANY) { access: Access } [].named(ACCESS)
        .format("{ volatile@volatile_} $value, $address{ atomic{ syncscope(@syncscope)} @ordering}\
            { invariant_group@invariantGroup:unit}$attrs : $type(value), $type(address)");
    /// Updates memory in one step, and gives the old value.
    AtomicRmw "atomicrmw" (address: ANY, value: ANY) -> (SameAs(value)) { update: Update } [].named(ACCESS)
        .format("{ volatile@volatile_} @bin_op $address, $value{ syncscope(@syncscope)} @ordering$attrs : $type(address), $type(value)");
    /// Stores `new` if memory holds `expected`, in one step. It gives a struct of the old value and whether it stored.
    CmpXchg "cmpxchg" (address: ANY, expected: ANY, new: SameAs(expected)) -> (ANY) { exchange: Exchange } [].named(ACCESS)
        .format("{ weak@weak}{ volatile@volatile_} $address, $expected, $new{ syncscope(@syncscope)} @success_ordering @failure_ordering\
            $attrs : $type(address), $type(new)").after_parse(infer_exchange);
    /// Orders the accesses before it with those after it.
    Fence "fence" () { access: Access } [].named(ACCESS).format("{ syncscope(@syncscope)} @ordering$attrs");

    /// Reads a lane.
    ExtractElement "extractelement" (vector: VECTOR, index: INT) -> (ElementOf(vector)) [PURE]
        .format("$vector[$index : $type(index)]$attrs : $type(vector)");
    /// Replaces a lane.
    InsertElement "insertelement" (vector: VECTOR, value: ElementOf(vector), index: INT) -> (SameAs(vector)) [PURE]
        .format("$value, $vector[$index : $type(index)]$attrs : $type(vector)");
    /// As `vector.shuffle`.
    ShuffleVector "shufflevector" (first: VECTOR, second: SameAs(first)) -> (VECTOR) [PURE].named(&["mask"])
        .format("$first, $second @mask:[i32]$attrs : $type(first)").after_parse(vector::infer_shuffle);
    /// Reads a part of a struct or an array.
    ExtractValue "extractvalue" (container: ANY) -> (ANY) [PURE].named(&["position"])
        .format("$container@position:[i64]$attrs : $type(container)").after_parse(infer_part);
    /// Replaces a part of a struct or an array.
    InsertValue "insertvalue" (container: ANY, value: ANY) -> (SameAs(container)) [PURE].named(&["position"])
        .format("$value, $container@position:[i64]$attrs : $type(container)");

    /// As `arith.addi`.
    Add "add" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE].format(WRAPPING);
    /// As `arith.subi`.
    Sub "sub" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE].format(WRAPPING);
    /// As `arith.muli`.
    Mul "mul" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE].format(WRAPPING);
    /// As `arith.shli`.
    Shl "shl" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE].format(WRAPPING);
    /// As `arith.divsi`.
    SDiv "sdiv" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | MAY_FAULT].format(EXACT);
    /// As `arith.divui`.
    UDiv "udiv" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | MAY_FAULT].format(EXACT);
    /// As `arith.shrsi`.
    AShr "ashr" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE].format(EXACT);
    /// As `arith.shrui`.
    LShr "lshr" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE].format(EXACT);
    /// As `arith.remsi`.
    SRem "srem" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.remui`.
    URem "urem" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.andi`.
    And "and" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE].format(BINARY);
    /// As `arith.xori`.
    Xor "xor" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE].format(BINARY);
    /// As `arith.ori`.
    Or "or" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Disjoint } [PURE].format("{ disjoint@isDisjoint} $lhs, $rhs$attrs : $type(lhs)");
    /// As `arith.addf`.
    FAdd "fadd" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE].format(BINARY);
    /// As `arith.subf`.
    FSub "fsub" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE].format(BINARY);
    /// As `arith.mulf`.
    FMul "fmul" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE].format(BINARY);
    /// As `arith.divf`.
    FDiv "fdiv" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE].format(BINARY);
    /// As `arith.remf`.
    FRem "frem" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE].format(BINARY);
    /// As `arith.negf`.
    FNeg "fneg" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE].format(UNARY);
    /// Compares integers or pointers.
    ICmp "icmp" (lhs: ANY, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: IntCompare } [PURE].format(COMPARE);
    /// As `arith.cmpf`.
    FCmp "fcmp" (lhs: FLOAT, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: FloatCompare } [PURE].format(COMPARE);
    /// As `arith.select`.
    Select "select" (condition: INT, if_true: ANY, if_false: SameAs(if_true)) -> (SameAs(if_true)) { flags: FastMath } [PURE]
        .format("$condition, $if_true, $if_false$attrs : $type(condition), $type(if_true)");
    /// As `sw.freeze`.
    Freeze "freeze" (value: ANY) -> (SameAs(value)) [PURE].format(UNARY);

    /// As `arith.trunci`.
    Trunc "trunc" (value: INT) -> (INT) { flags: Overflow } [PURE]
        .format("$value{ overflow<@overflowFlags>}$attrs : $type(value) to $result");
    /// As `arith.extui`.
    ZExt "zext" (value: INT) -> (INT) { flags: NonNegative } [PURE].format(NON_NEGATIVE);
    /// As `arith.uitofp`.
    UIToFP "uitofp" (value: INT) -> (FLOAT) { flags: NonNegative } [PURE].format(NON_NEGATIVE);
    /// As `arith.extsi`.
    SExt "sext" (value: INT) -> (INT) [PURE].format(CAST);
    /// As `arith.sitofp`.
    SIToFP "sitofp" (value: INT) -> (FLOAT) [PURE].format(CAST);
    /// As `arith.fptosi`.
    FPToSI "fptosi" (value: FLOAT) -> (INT) [PURE].format(CAST);
    /// As `arith.fptoui`.
    FPToUI "fptoui" (value: FLOAT) -> (INT) [PURE].format(CAST);
    /// As `arith.extf`.
    FPExt "fpext" (value: FLOAT) -> (FLOAT) [PURE].format(CAST);
    /// As `arith.truncf`.
    FPTrunc "fptrunc" (value: FLOAT) -> (FLOAT) [PURE].format(CAST);
    /// As `sw.space_cast`.
    AddrSpaceCast "addrspacecast" (value: ANY) -> (ANY) [PURE].format(CAST);
    /// The same bits as another type.
    Bitcast "bitcast" (value: ANY) -> (ANY) [PURE].format(CAST);
    /// A pointer's address, in any width.
    PtrToInt "ptrtoint" (value: ANY) -> (INT) [PURE].format(CAST);
    /// A pointer, from an integer of any width.
    IntToPtr "inttoptr" (value: INT) -> (ANY) [PURE].format(CAST);

    /// As `math.sqrt`.
    Sqrt "intr.sqrt" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.absf`.
    FAbs "intr.fabs" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.floor`.
    Floor "intr.floor" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.ceil`.
    Ceil "intr.ceil" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.trunc`.
    FTrunc "intr.trunc" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.round`.
    Round "intr.round" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.roundeven`.
    RoundEven "intr.roundeven" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.roundeven`.
    Rint "intr.rint" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.roundeven`.
    NearbyInt "intr.nearbyint" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.exp`.
    Exp "intr.exp" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.exp2`.
    Exp2 "intr.exp2" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.log`.
    Log "intr.log" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.log2`.
    Log2 "intr.log2" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.log10`.
    Log10 "intr.log10" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.sin`.
    Sin "intr.sin" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.cos`.
    Cos "intr.cos" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.tanh`.
    Tanh "intr.tanh" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.powf`.
    Pow "intr.pow" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.fpowi`.
    PowI "intr.powi" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.copysign`.
    CopySign "intr.copysign" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.fma`.
    Fma "intr.fma" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `math.fma`.
    FMulAdd "intr.fmuladd" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `arith.minnumf`.
    MinNum "intr.minnum" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `arith.maxnumf`.
    MaxNum "intr.maxnum" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `arith.minimumf`.
    Minimum "intr.minimum" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `arith.maximumf`.
    Maximum "intr.maximum" (; operands) -> (FLOAT) { flags: FastMath } [PURE].format(INTRINSIC);
    /// As `arith.minsi`.
    SMin "intr.smin" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `arith.maxsi`.
    SMax "intr.smax" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `arith.minui`.
    UMin "intr.umin" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `arith.maxui`.
    UMax "intr.umax" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `math.ctpop`.
    CtPop "intr.ctpop" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.bit_reverse`.
    BitReverse "intr.bitreverse" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.byte_swap`.
    ByteSwap "intr.bswap" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.funnel_left`.
    FShl "intr.fshl" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.funnel_right`.
    FShr "intr.fshr" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.add_sat_s`.
    SAddSat "intr.sadd.sat" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.add_sat_u`.
    UAddSat "intr.uadd.sat" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.sub_sat_s`.
    SSubSat "intr.ssub.sat" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `sw.sub_sat_u`.
    USubSat "intr.usub.sat" (; operands) -> (INT) [PURE].format(INTRINSIC);
    /// As `math.absi`.
    Abs "intr.abs" (value: INT) -> (SameAs(value)) [PURE].named(&["is_int_min_poison"]);
    /// As `math.ctlz`.
    Ctlz "intr.ctlz" (value: INT) -> (SameAs(value)) [PURE].named(&["is_zero_poison"]);
    /// As `math.cttz`.
    Cttz "intr.cttz" (value: INT) -> (SameAs(value)) [PURE].named(&["is_zero_poison"]);
    /// As `sw.memcpy`.
    MemCpy "intr.memcpy" (destination: ANY, source: ANY, bytes: INT) [].named(&["isVolatile"]);
    /// As `sw.memmove`.
    MemMove "intr.memmove" (destination: ANY, source: ANY, bytes: INT) [].named(&["isVolatile"]);
    /// As `sw.memset`.
    MemSet "intr.memset" (destination: ANY, source: ANY, bytes: INT) [].named(&["isVolatile"]);
    /// Marks where a variable's memory starts to matter.
    LifetimeStart "intr.lifetime.start" (value: ANY) [].format(UNARY);
    /// Marks where a variable's memory stops mattering.
    LifetimeEnd "intr.lifetime.end" (value: ANY) [].format(UNARY);
    /// As `sw.trap`.
    Trap "intr.trap" () [].format("$attrs");
}

/// The key of the indices of `llvm.getelementptr`, in which [`DYNAMIC_INDEX`] stands for an operand.
pub const INDICES: &str = "rawConstantIndices";
/// See [`INDICES`].
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;
