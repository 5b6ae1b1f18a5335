; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s --check-prefix=PTX
; MLIR defines dynamic shared memory so. It starts after the static variables.

@dynamic = internal addrspace(3) global [0 x i8] undef, align 16
@static = internal addrspace(3) global [64 x i32] undef, align 4

; CHECK: ds_write_b32 {{.*}} offset:256
; PTX: .extern .shared .align 16 .u8 dynamic[];
define amdgpu_kernel void @test(i32 %value) {
  store volatile i32 %value, ptr addrspace(3) @static
  store volatile i32 %value, ptr addrspace(3) @dynamic
  ret void
}
