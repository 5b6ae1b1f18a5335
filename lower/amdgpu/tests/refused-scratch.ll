; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; Each frame fits, but not both.
; CHECK: error: the function needs 1600{{[0-9]+}} bytes of scratch for each lane, but gfx942 has 131056
define internal void @callee() noinline {
  %array = alloca [20000 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %array
  ret void
}

define amdgpu_kernel void @greedy() {
  %array = alloca [20000 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %array
  call void @callee()
  ret void
}
