; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The sum that the last round stored is not loaded again. The one that another store may have overwritten is.

; CHECK: "nounroll"
; CHECK-NOT: ld.
; CHECK: bra
; CHECK: "nounroll"
; CHECK: ld.global
; CHECK: bra
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %offset = add i32 %minus_one, %one
  %same = getelementptr i32, ptr addrspace(1) %own, i32 %offset
  br label %carried
carried:
  %i = phi i32 [ 0, %entry ], [ %next_i, %carried ]
  %sum = load i32, ptr addrspace(1) %own
  %next_sum = add i32 %sum, %i
  store i32 %next_sum, ptr addrspace(1) %own
  %next_i = add i32 %i, %one
  %has_more = icmp slt i32 %next_i, 5
  br i1 %has_more, label %carried, label %overwritten, !llvm.loop !0
overwritten:
  %j = phi i32 [ 0, %carried ], [ %next_j, %overwritten ]
  %old = load i32, ptr addrspace(1) %own
  store i32 %j, ptr addrspace(1) %own
  %new = mul i32 %old, 3
  store i32 %new, ptr addrspace(1) %same
  %next_j = add i32 %j, %one
  %goes_on = icmp slt i32 %next_j, 5
  br i1 %goes_on, label %overwritten, label %done, !llvm.loop !2
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
!2 = distinct !{!2, !1}
