; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t --report 2>&1 | FileCheck %s

; CHECK: fill: 256 bytes of shared memory, 0 bytes of private memory, {{[1-9]}} vector registers,
; CHECK-SAME: 0 vector spills, 0 scalar spills, 8 waves on a SIMD

@tile = internal addrspace(3) global [64 x i32] undef

define amdgpu_kernel void @fill(i32 %i) {
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %i
  store volatile i32 %i, ptr addrspace(3) %slot
  ret void
}
