//! AMD's intrinsics, under LLVM's names.

use stepwell_ir::define::constraints::*;
use stepwell_ir::dialect;

use crate::intrinsic::Variant;
use crate::ptr::PTR;

dialect! {
    "llvm.amdgcn" in slot 10;

    /// The work-item's index in its work-group, along x.
    WorkitemIdX "workitem.id.x" () -> (I32) [PURE | DIVERGENT];
    /// The work-item's index in its work-group, along y.
    WorkitemIdY "workitem.id.y" () -> (I32) [PURE | DIVERGENT];
    /// The work-item's index in its work-group, along z.
    WorkitemIdZ "workitem.id.z" () -> (I32) [PURE | DIVERGENT];
    /// The work-group's index in the grid, along x.
    WorkgroupIdX "workgroup.id.x" () -> (I32) [PURE];
    /// The work-group's index in the grid, along y.
    WorkgroupIdY "workgroup.id.y" () -> (I32) [PURE];
    /// The work-group's index in the grid, along z.
    WorkgroupIdZ "workgroup.id.z" () -> (I32) [PURE];
    /// The address of the kernel's hidden arguments.
    ImplicitArgPtr "implicitarg.ptr" () -> (PTR) [PURE];

    /// Waits for all waves of the work-group. No access to memory moves across it.
    Barrier "s.barrier" () [CONVERGENT];
    /// `base`, plus the bits of `mask` below this lane, among lanes 0 to 31.
    MbcntLo "mbcnt.lo" (mask: I32, base: I32) -> (I32) [PURE | DIVERGENT];
    /// `base`, plus the bits of `mask` below this lane, among lanes 32 to 63.
    MbcntHi "mbcnt.hi" (mask: I32, base: I32) -> (I32) [PURE | DIVERGENT];
    /// Reads `value` from the lane whose index is a quarter of `address`.
    DsBpermute "ds.bpermute" (address: I32, value: I32) -> (I32) [PURE | CONVERGENT | DIVERGENT];
    /// A bit for each active lane in which the condition holds.
    Ballot "ballot" (condition: BOOL) -> (INT) [PURE | CONVERGENT | UNIFORM];
    /// `value` in the lowest active lane.
    ReadFirstLane "readfirstlane" (value: ANY) -> (SameAs(value)) [PURE | CONVERGENT | UNIFORM];
    /// `value` in a lane whose index is uniform.
    ReadLane "readlane" (value: ANY, lane: I32) -> (SameAs(value)) [PURE | CONVERGENT | UNIFORM];
    /// `old`, but for one lane, which gets the uniform `value`.
    WriteLane "writelane" (value: ANY, lane: I32, old: SameAs(value)) -> (SameAs(value)) [PURE | CONVERGENT | DIVERGENT];
    /// Sends `value` to the lane whose index is a quarter of `address`.
    DsPermute "ds.permute" (address: I32, value: I32) -> (I32) [PURE | CONVERGENT | DIVERGENT];
    /// Exchanges values between lanes by a constant pattern.
    DsSwizzle "ds.swizzle" (value: I32, pattern: I32) -> (I32) [PURE | CONVERGENT | DIVERGENT];
    /// Reads `value` from another lane by DPP. Lanes that are not written keep `old`.
    UpdateDpp "update.dpp" (old: ANY, value: SameAs(old), control: I32, rows: I32, banks: I32, bound: BOOL)
        -> (SameAs(old)) [PURE | CONVERGENT | DIVERGENT];
    /// As `update.dpp`, with an unspecified old value.
    MovDpp "mov.dpp" (value: ANY, control: I32, rows: I32, banks: I32, bound: BOOL) -> (SameAs(value))
        [PURE | CONVERGENT | DIVERGENT];
    /// This lane's bit of a uniform mask.
    InverseBallot "inverse.ballot" (mask: INT) -> (BOOL) [PURE | CONVERGENT | DIVERGENT];
    /// A ballot of an integer comparison, whose predicate has LLVM's number.
    BallotCompareI "icmp" (lhs: INT, rhs: SameAs(lhs), predicate: I32) -> (INT) [PURE | CONVERGENT | UNIFORM];
    /// A ballot of a float comparison, whose predicate has LLVM's number.
    BallotCompareF "fcmp" (lhs: FLOAT, rhs: SameAs(lhs), predicate: I32) -> (INT) [PURE | CONVERGENT | UNIFORM];
    /// The lanes of a wave.
    WavefrontSize "wavefrontsize" () -> (I32) [PURE];

    /// The address of the kernel's arguments.
    KernargSegmentPtr "kernarg.segment.ptr" () -> (PTR) [PURE];
    /// The address of the packet that launched the kernel.
    DispatchPtr "dispatch.ptr" () -> (PTR) [PURE];
    /// The address of the queue that launched the kernel.
    QueuePtr "queue.ptr" () -> (PTR) [PURE];
    /// The number of the launch in its queue.
    DispatchId "dispatch.id" () -> (I64) [PURE];
    /// The bytes of LDS that the kernel declares.
    GroupStaticSize "groupstaticsize" () -> (I32) [PURE];
    /// Whether a generic pointer points into LDS.
    IsShared "is.shared" (pointer: PTR) -> (BOOL) [PURE];
    /// Whether a generic pointer points into scratch.
    IsPrivate "is.private" (pointer: PTR) -> (BOOL) [PURE];
    /// A cast between address spaces of a pointer that is not null.
    CastNonNull "addrspacecast.nonnull" (pointer: PTR) -> (PTR) [PURE];

    /// `s_waitcnt`. No access to memory moves across it.
    Waitcnt "s.waitcnt" (counts: I32) [];
    /// Keeps accesses of one wave in order, and is no instruction.
    WaveBarrier "wave.barrier" () [CONVERGENT];
    /// The scheduler moves nothing across it. The mask of exceptions is a hint.
    SchedBarrier "sched.barrier" (mask: I32) [NO_MEMORY | CONVERGENT];
    /// A hint on how to interleave instructions.
    SchedGroupBarrier "sched.group.barrier" (mask: I32, size: I32, group: I32) [NO_MEMORY | CONVERGENT];
    /// A hint on which scheduling strategy to use.
    IglpOpt "iglp.opt" (strategy: I32) [NO_MEMORY | CONVERGENT];
    /// `s_setprio`.
    SetPrio "s.setprio" (priority: INT) [NO_MEMORY];
    /// `s_sleep`.
    Sleep "s.sleep" (time: I32) [];
    /// `s_nop`.
    Nop "s.nop" (count: INT) [NO_MEMORY];
    /// `s_incperflevel`.
    IncPerfLevel "s.incperflevel" (level: I32) [NO_MEMORY];
    /// `s_decperflevel`.
    DecPerfLevel "s.decperflevel" (level: I32) [NO_MEMORY];
    /// `s_getreg_b32`.
    GetReg "s.getreg" (field: I32) -> (I32) [NO_MEMORY];
    /// `s_setreg_b32`.
    SetReg "s.setreg" (field: I32, value: I32) [];
    /// `s_getpc_b64`.
    GetPc "s.getpc" () -> (I64) [NO_MEMORY | REMOVABLE];
    /// `s_memtime`.
    MemTime "s.memtime" () -> (I64) [NO_MEMORY];
    /// `s_memrealtime`.
    MemRealTime "s.memrealtime" () -> (I64) [NO_MEMORY];
    /// `s_dcache_inv`.
    DcacheInv "s.dcache.inv" () [];
    /// `s_dcache_inv_vol`.
    DcacheInvVol "s.dcache.inv.vol" () [];
    /// `s_dcache_wb`.
    DcacheWb "s.dcache.wb" () [];
    /// `s_dcache_wb_vol`.
    DcacheWbVol "s.dcache.wb.vol" () [];

    /// A buffer resource: a 48-bit base, a stride, the bytes in range, and the descriptor's last word.
    MakeBufferRsrc "make.buffer.rsrc" (base: PTR, stride: INT, records: INT, flags: I32) -> (PTR) [PURE];
    /// Reads a buffer at `offset + scalar_offset`; zero if `offset` is out of range.
    BufferLoad "raw.ptr.buffer.load" (resource: ANY, offset: I32, scalar_offset: I32, cache: I32) -> (ANY) [READS];
    /// Writes a buffer at `offset + scalar_offset`, unless `offset` is out of range.
    BufferStore "raw.ptr.buffer.store" (value: ANY, resource: ANY, offset: I32, scalar_offset: I32, cache: I32) [];
    /// Updates a buffer in one step. The variant names the operation; the operands are its data, then a load's.
    BufferAtomic "raw.ptr.buffer.atomic" (; operands) -> (ANY) { variant: Variant } [DIVERGENT];
    /// Every other access to a buffer by offset.
    RawBuffer "raw" (; operands) -> (; results) { variant: Variant } [DIVERGENT];
    /// An access to a buffer by index and offset.
    StructBuffer "struct" (; operands) -> (; results) { variant: Variant } [DIVERGENT];
    /// Reads a buffer through the scalar cache.
    ScalarBufferLoad "s.buffer.load" (resource: ANY, offset: I32, cache: I32) -> (ANY) [READS];
    /// Copies `bytes` for each lane from global memory to LDS at `destination` plus four times the lane's index.
    GlobalLoadLds "global.load.lds" (source: PTR, destination: PTR, bytes: I32, offset: I32, cache: I32) [];

    /// `a * b + c` on matrices that are spread over the wave. The variant gives the types and the shape.
    Mfma "mfma" (a: ANY, b: ANY, c: ANY, cbsz: I32, abid: I32, blgp: I32) -> (SameAs(c)) { variant: Variant }
        [PURE | CONVERGENT | DIVERGENT];
    /// As `mfma`, with `a` sparse.
    Smfmac "smfmac" (a: ANY, b: ANY, c: ANY, index: I32, cbsz: I32, abid: I32) -> (SameAs(c)) { variant: Variant }
        [PURE | CONVERGENT | DIVERGENT];

    /// `v_div_scale`: the numerator if `which` holds and else the denominator, scaled; and whether `div.fmas` must undo that.
    DivScale "div.scale" (numerator: FLOAT, denominator: SameAs(numerator), which: BOOL) -> (SameAs(numerator), BOOL) [PURE];
    /// `v_div_fmas`.
    DivFmas "div.fmas" (a: FLOAT, b: SameAs(a), c: SameAs(a), scaled: BOOL) -> (SameAs(a)) [PURE];
    /// `v_div_fixup`: `quotient` with the right sign, or the special value that the operands call for.
    DivFixup "div.fixup" (quotient: FLOAT, denominator: SameAs(quotient), numerator: SameAs(quotient))
        -> (SameAs(quotient)) [PURE];
    /// Whether a float is of one of the classes in a mask.
    Class "class" (value: FLOAT, mask: I32) -> (BOOL) [PURE];
    /// The hardware's estimate of `1 / value`.
    Rcp "rcp" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of `1 / sqrt(value)`.
    Rsq "rsq" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of the square root.
    Sqrt "sqrt" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of `2^value`.
    Exp2 "exp2" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of the logarithm to base 2.
    Log "log" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of `sin(2 pi value)`.
    Sin "sin" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// The hardware's estimate of `cos(2 pi value)`.
    Cos "cos" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// `v_fract`.
    Fract "fract" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// `v_frexp_mant`.
    FrexpMant "frexp.mant" (value: FLOAT) -> (SameAs(value)) [PURE];
    /// `v_frexp_exp`.
    FrexpExp "frexp.exp" (value: FLOAT) -> (INT) [PURE];
    /// The middle one of three floats.
    Med3F "fmed3" (a: FLOAT, b: SameAs(a), c: SameAs(a)) -> (SameAs(a)) [PURE];
    /// `v_trig_preop_f64`.
    TrigPreop "trig.preop" (value: F64, segment: I32) -> (F64) [PURE];
    /// A product in which zero times anything is zero.
    MulLegacy "fmul.legacy" (a: F32, b: F32) -> (F32) [PURE];
    /// `v_cubeid_f32`.
    CubeId "cubeid" (x: F32, y: F32, z: F32) -> (F32) [PURE];
    /// `v_cubesc_f32`.
    CubeSc "cubesc" (x: F32, y: F32, z: F32) -> (F32) [PURE];
    /// `v_cubetc_f32`.
    CubeTc "cubetc" (x: F32, y: F32, z: F32) -> (F32) [PURE];
    /// `v_cubema_f32`.
    CubeMa "cubema" (x: F32, y: F32, z: F32) -> (F32) [PURE];
    /// `v_mul_u32_u24`.
    MulU24 "mul.u24" (a: I32, b: I32) -> (INT) [PURE];
    /// `v_mul_i32_i24`.
    MulI24 "mul.i24" (a: I32, b: I32) -> (INT) [PURE];
    /// `v_mul_hi_u32_u24`.
    MulHighU24 "mulhi.u24" (a: I32, b: I32) -> (INT) [PURE];
    /// `v_mul_hi_i32_i24`.
    MulHighI24 "mulhi.i24" (a: I32, b: I32) -> (INT) [PURE];
    /// `v_ffbh_i32`.
    Sffbh "sffbh" (value: I32) -> (I32) [PURE];
    /// `v_bfe_u32`.
    Ubfe "ubfe" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_bfe_i32`.
    Sbfe "sbfe" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_perm_b32`.
    Perm "perm" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_alignbyte_b32`.
    AlignByte "alignbyte" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_lerp_u8`.
    Lerp "lerp" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_sad_u8`.
    SadU8 "sad.u8" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_sad_hi_u8`.
    SadHiU8 "sad.hi.u8" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_sad_u16`.
    SadU16 "sad.u16" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// `v_msad_u8`.
    MsadU8 "msad.u8" (a: I32, b: I32, c: I32) -> (I32) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotF2 "fdot2" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotS2 "sdot2" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotU2 "udot2" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotS4 "sdot4" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotU4 "udot4" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotS8 "sdot8" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// The dot product of the parts of `a` and `b`, plus `c`.
    DotU8 "udot8" (a: ANY, b: SameAs(a), c: ANY, clamp: BOOL) -> (SameAs(c)) [PURE];
    /// `v_cvt_pkrtz_f16_f32`.
    CvtPkRtz "cvt.pkrtz" (low: ANY, high: SameAs(low)) -> (VECTOR) [PURE];
    /// `v_cvt_pknorm_i16_f32`.
    CvtPkNormI16 "cvt.pknorm.i16" (low: ANY, high: SameAs(low)) -> (VECTOR) [PURE];
    /// `v_cvt_pknorm_u16_f32`.
    CvtPkNormU16 "cvt.pknorm.u16" (low: ANY, high: SameAs(low)) -> (VECTOR) [PURE];
    /// `v_cvt_pk_i16_i32`.
    CvtPkI16 "cvt.pk.i16" (low: ANY, high: SameAs(low)) -> (VECTOR) [PURE];
    /// `v_cvt_pk_u16_u32`.
    CvtPkU16 "cvt.pk.u16" (low: ANY, high: SameAs(low)) -> (VECTOR) [PURE];
    /// `v_cvt_pk_u8_f32`.
    CvtPkU8 "cvt.pk.u8.f32" (value: F32, byte: I32, old: I32) -> (I32) [PURE];
    /// Widens the fp8 in one byte.
    CvtF32Fp8 "cvt.f32.fp8" (bytes: I32, byte: I32) -> (F32) [PURE];
    /// Widens the two fp8 in one half.
    CvtPkF32Fp8 "cvt.pk.f32.fp8" (bytes: I32, high: BOOL) -> (VECTOR) [PURE];
    /// Rounds two floats to fp8, into one half of `old`.
    CvtPkFp8 "cvt.pk.fp8.f32" (a: F32, b: F32, old: I32, high: BOOL) -> (I32) [PURE];
    /// Rounds a float to fp8 with random bits, into one byte of `old`.
    CvtSrFp8 "cvt.sr.fp8.f32" (value: F32, random: I32, old: I32, byte: I32) -> (I32) [PURE];
    /// Widens the bf8 in one byte.
    CvtF32Bf8 "cvt.f32.bf8" (bytes: I32, byte: I32) -> (F32) [PURE];
    /// Widens the two bf8 in one half.
    CvtPkF32Bf8 "cvt.pk.f32.bf8" (bytes: I32, high: BOOL) -> (VECTOR) [PURE];
    /// Rounds two floats to bf8, into one half of `old`.
    CvtPkBf8 "cvt.pk.bf8.f32" (a: F32, b: F32, old: I32, high: BOOL) -> (I32) [PURE];
    /// Rounds a float to bf8 with random bits, into one byte of `old`.
    CvtSrBf8 "cvt.sr.bf8.f32" (value: F32, random: I32, old: I32, byte: I32) -> (I32) [PURE];
}
