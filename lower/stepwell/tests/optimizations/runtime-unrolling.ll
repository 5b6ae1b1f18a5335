; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Each thread runs another number of rounds, up to a bound so near the least integer that seven steps below it wrap.

; CHECK: ld.global
; CHECK-NOT: bra
; CHECK: ld.global
; CHECK-NOT: bra
; CHECK: ld.global
; CHECK-NOT: bra
; CHECK: ld.global
; CHECK: "nounroll"
; CHECK: ld.global
; CHECK-NOT: ld.global
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %least = add i32 %minus_one, -2147483647
  %bound = add i32 %least, %thread
  %start = getelementptr i8, ptr addrspace(1) %data, i32 -1024
  br label %loop
loop:
  %i = phi i32 [ %least, %entry ], [ %next, %loop ]
  %at = phi ptr addrspace(1) [ %start, %entry ], [ %after, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %value = load i32, ptr addrspace(1) %at
  %total = add i32 %sum, %value
  %after = getelementptr i32, ptr addrspace(1) %at, i32 1
  %next = add i32 %i, 2
  %goes_on = icmp slt i32 %next, %bound
  br i1 %goes_on, label %loop, label %done
done:
  %result = xor i32 %total, %i
  store i32 %result, ptr addrspace(1) %own
  ret void
}
