; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; A counter that is level with another, or one step ahead of it, goes. What outlives the loop needs no block for its copy.

; CHECK: "nounroll"
; CHECK-NOT: add.s32 {{.*}}, 3;
; CHECK: add.s32 {{.*}}, 3;
; CHECK-NOT: add.s32 {{.*}}, 3;
; CHECK: bra
; CHECK-NOT: bra
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  br label %loop
loop:
  %i = phi i32 [ 2, %entry ], [ %next_i, %loop ]
  %level = phi i32 [ 2, %entry ], [ %next_level, %loop ]
  %ahead = phi i32 [ 5, %entry ], [ %next_ahead, %loop ]
  %hash = phi i32 [ 1, %entry ], [ %mixed, %loop ]
  %product = mul i32 %hash, %ahead
  %mixed = xor i32 %product, %i
  %next_level = add i32 %level, 3
  %next_ahead = add i32 %ahead, 3
  %next_i = add nuw i32 %i, 3
  %goes_on = icmp ult i32 %next_level, %thread
  br i1 %goes_on, label %loop, label %done, !llvm.loop !0
done:
  %result = sub i32 %mixed, %level
  store i32 %result, ptr addrspace(1) %own
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
