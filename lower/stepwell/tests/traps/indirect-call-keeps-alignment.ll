; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; An indirect call's argument, its prototype and the callee must agree on an aggregate's alignment.

; CHECK-NOT: .align {{8|16}} .b8
; CHECK: .callprototype {{.*}}.align 4 .b8
; CHECK-NOT: .align {{8|16}} .b8

define internal i32 @first([3 x i32] %triple) {
  %value = extractvalue [3 x i32] %triple, 0
  ret i32 %value
}

define internal i32 @last([3 x i32] %triple) {
  %value = extractvalue [3 x i32] %triple, 2
  ret i32 %value
}

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_odd = trunc i32 %thread to i1
  %callee = select i1 %is_odd, ptr @first, ptr @last
  %triple = insertvalue [3 x i32] [i32 1, i32 2, i32 3], i32 %thread, 0
  %result = call i32 %callee([3 x i32] %triple)
  store i32 %result, ptr addrspace(1) %own
  ret void
}
