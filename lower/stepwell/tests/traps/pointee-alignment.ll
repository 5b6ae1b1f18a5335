; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; `align` on a pointer describes what it points to. The parameter's own slot keeps its alignment.

; CHECK: .param .u64 .ptr .global .align 256 test_param_0
define ptx_kernel void @test(ptr addrspace(1) align 256 %data) {
  store i32 0, ptr addrspace(1) %data
  ret void
}

; No slot may be aligned to more than 128 bytes.
; CHECK: .param .align 128 .b8 by_value_param_0[256]
define ptx_kernel void @by_value(ptr byval([64 x i32]) align 256 %block, ptr addrspace(1) %data) {
  %value = load i32, ptr %block
  store i32 %value, ptr addrspace(1) %data
  ret void
}
