; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: error: the kernel needs 80000 bytes of LDS, but gfx942 has 65536
@big = internal addrspace(3) global [20000 x i32] poison
define amdgpu_kernel void @greedy() {
  store volatile i32 1, ptr addrspace(3) @big
  ret void
}
