; RUN: stepwell-llc %s -mcpu=gfx942 -O0 -o - | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Only a global address is split as a shifted 64-bit sum. This one has a single word.

; CHECK: ds_write_b32
define amdgpu_kernel void @test(i32 %index) {
  %sum = add nuw i32 %index, 4
  %bytes = shl i32 %sum, 3
  %address = inttoptr i32 %bytes to ptr addrspace(3)
  store i32 1, ptr addrspace(3) %address
  ret void
}
