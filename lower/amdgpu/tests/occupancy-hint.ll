; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -o - | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -O0 -o - | FileCheck %s
; Eight waves leave 64 registers. That is a hint, and gives way to what one instruction needs.

; CHECK-LABEL: kept_accumulator:
; CHECK: v_mfma_f32_32x32x1_2b_f32
define amdgpu_kernel void @kept_accumulator(ptr addrspace(1) %p) "amdgpu-waves-per-eu"="8,8" {
  %c = load volatile <32 x float>, ptr addrspace(1) %p
  %a = load volatile float, ptr addrspace(1) %p
  %d = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %a, float %a, <32 x float> %c, i32 0, i32 0, i32 0)
  store volatile <32 x float> %d, ptr addrspace(1) %p
  store volatile <32 x float> %c, ptr addrspace(1) %p
  ret void
}

; The operands stand in the middle of the registers, where they leave no gap for the result.
; CHECK-LABEL: scattered:
; CHECK: v_mfma_i32_32x32x16_i8
; CHECK: .amdhsa_next_free_vgpr {{([3-5][0-9]|6[0-4])$}}
define amdgpu_kernel void @scattered(ptr addrspace(1) %p) "amdgpu-waves-per-eu"="8,8" {
  %c = call <16 x i32> asm sideeffect "", "={v[14:29]}"()
  %a = call i64 asm sideeffect "", "={v[38:39]}"()
  %b = call i64 asm sideeffect "", "={v[50:51]}"()
  %d = call <16 x i32> @llvm.amdgcn.mfma.i32.32x32x16.i8(i64 %a, i64 %b, <16 x i32> %c, i32 0, i32 0, i32 0)
  store volatile <16 x i32> %d, ptr addrspace(1) %p
  store volatile <16 x i32> %c, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: wide_assembly:
; CHECK: s_endpgm
define amdgpu_kernel void @wide_assembly(ptr addrspace(1) %p) "amdgpu-waves-per-eu"="8,8" {
  %c = load volatile <32 x i32>, ptr addrspace(1) %p
  %d = call <32 x i32> asm sideeffect "", "=&v,v,~{v3}"(<32 x i32> %c)
  store volatile <32 x i32> %d, ptr addrspace(1) %p
  ret void
}

; The hint leaves no register for spilled scalars.
; CHECK-LABEL: no_lanes_left:
; CHECK: v_writelane_b32 v6{{[4-9]}}
define amdgpu_kernel void @no_lanes_left() "amdgpu-waves-per-eu"="8,8" {
  %x = call i32 asm sideeffect "", "=s"()
  call void asm sideeffect "", "~{v63},~{s[0:31]},~{s[32:63]},~{s[64:95]},~{s[96:101]},~{vcc}"()
  call void asm sideeffect "", "s"(i32 %x)
  ret void
}
