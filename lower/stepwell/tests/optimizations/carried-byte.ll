; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The byte that one round looks ahead to is the next round's own, and the pointer keeps one register.

; CHECK: "nounroll"
; CHECK-NOT: {{ld\.|mov}}
; CHECK: ld.global.s8 {{.*}}+1]
; CHECK-NOT: {{ld\.|mov}}
; CHECK: bra
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %start = getelementptr i8, ptr addrspace(1) %own, i32 -1024
  br label %loop
loop:
  %at = phi ptr addrspace(1) [ %start, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 0, %entry ], [ %mixed, %loop ]
  %left = phi i32 [ 7, %entry ], [ %fewer, %loop ]
  %byte = load i8, ptr addrspace(1) %at
  %wide = sext i8 %byte to i32
  %scaled = mul i32 %hash, %wide
  %next = getelementptr i8, ptr addrspace(1) %at, i64 1
  %ahead = load i8, ptr addrspace(1) %next
  %wide_ahead = sext i8 %ahead to i32
  %mixed = xor i32 %scaled, %wide_ahead
  %fewer = add i32 %left, %minus_one
  %goes_on = icmp ne i32 %fewer, 0
  br i1 %goes_on, label %loop, label %done, !llvm.loop !0
done:
  store i32 %mixed, ptr addrspace(1) %own
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
