; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Threading the second branch through the first would give each half of a warp a barrier of its own.

; CHECK: bar.sync 1;
; CHECK-NOT: bar.sync

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_odd = trunc i32 %thread to i1
  br i1 %is_odd, label %before, label %middle
before:
  store volatile i32 1, ptr addrspace(1) %own
  br label %middle
middle:
  %was_odd = phi i1 [ true, %before ], [ false, %entry ]
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 1)
  br i1 %was_odd, label %after, label %exit
after:
  store volatile i32 2, ptr addrspace(1) %own
  br label %exit
exit:
  ret void
}
