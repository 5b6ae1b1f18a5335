; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; An address that follows from a counter is stepped. In the first round, which does not use it, its index would wrap.

; CHECK: "nounroll"
; CHECK-NOT: {{mul|mad|shl}}
; CHECK: add.s64 [[POINTER:%rd[0-9]+]], [[POINTER]], -12;
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %top = add i32 %minus_one, -2147483647
  br label %loop
loop:
  %i = phi i32 [ %minus_one, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %is_first = icmp eq i32 %i, %minus_one
  br i1 %is_first, label %latch, label %read
read:
  %far = add nsw i32 %i, %top
  %wide = sext i32 %far to i64
  %near = sub i64 -2147483600, %wide
  %index = mul i64 %near, 3
  %at = getelementptr i32, ptr addrspace(1) %data, i64 %index
  %value = load i32, ptr addrspace(1) %at
  %more = add i32 %sum, %value
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %read ]
  %next = add nsw i32 %i, 1
  %goes_on = icmp slt i32 %next, 9
  br i1 %goes_on, label %loop, label %done, !llvm.loop !0
done:
  store i32 %total, ptr addrspace(1) %own
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
