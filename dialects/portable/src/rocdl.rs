//! AMD's intrinsics, under LLVM's names.

use stepwell_ir::define::constraints::*;
use stepwell_ir::dialect;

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
}
