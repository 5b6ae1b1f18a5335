; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; `align` on a pointer describes what it points to. The parameter's own slot keeps its alignment.

; CHECK: .param .u64 .ptr .global .align 256 test_param_0
define ptx_kernel void @test(ptr addrspace(1) align 256 %data) {
  store i32 0, ptr addrspace(1) %data
  ret void
}
