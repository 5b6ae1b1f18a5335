; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Without a promise, a counter may wrap inside its extension, and the address then jumps.

; CHECK: "nounroll"
; CHECK: mul.wide.u32
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  br label %loop
loop:
  %i = phi i32 [ %minus_one, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %is_first = icmp eq i32 %i, %minus_one
  br i1 %is_first, label %latch, label %read
read:
  %wide = zext i32 %i to i64
  %index = mul i64 %wide, 25
  %at = getelementptr i32, ptr addrspace(1) %data, i64 %index
  %value = load i32, ptr addrspace(1) %at
  %more = add i32 %sum, %value
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %read ]
  %next = add i32 %i, 1
  %goes_on = icmp ne i32 %next, 4
  br i1 %goes_on, label %loop, label %done, !llvm.loop !0
done:
  %out = getelementptr i32, ptr addrspace(1) %own, i32 -64
  store i32 %total, ptr addrspace(1) %out
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
