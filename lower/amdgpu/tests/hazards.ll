; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The wait states of the CDNA3 manual's tables. Inline assembly pins the registers, and gets the same treatment.

; The distance to a store in one arm of a branch is that of the shortest path, not the sum over the arms.
; CHECK-LABEL: shortest_path:
; CHECK: global_store_dwordx4 v[8:9], v[4:7], off
; CHECK-NEXT: .LBB0_
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mov_b32_e32 v5, 0
define amdgpu_kernel void @shortest_path(i32 %n) {
  %none = icmp eq i32 %n, 0
  br i1 %none, label %long, label %short
long:
  call void asm sideeffect "s_nop 7", ""()
  br label %join
short:
  call void asm sideeffect "global_store_dwordx4 v[8:9], v[4:7], off", ""()
  br label %join
join:
  call void asm sideeffect "v_mov_b32 v5, 0", "~{v5}"()
  ret void
}

; A wide store reads its data late. That holds for a buffer store too, even if its offset is a scalar register.
; CHECK-LABEL: buffer_data:
; CHECK: buffer_store_dwordx4 v[4:7], v0, s[4:7], s8 offen
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mov_b32_e32 v7, 0
; CHECK-NEXT: buffer_store_dwordx3 v[4:6], v0, s[4:7], 0 offen
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mov_b32_e32 v4, 0
; CHECK-NEXT: buffer_store_dwordx2 v[4:5], v0, s[4:7], 0 offen
; CHECK-NEXT: v_mov_b32_e32 v4, 0
define amdgpu_kernel void @buffer_data() {
  call void asm sideeffect "buffer_store_dwordx4 v[4:7], v0, s[4:7], s8 offen\0Av_mov_b32 v7, 0", "~{v7}"()
  call void asm sideeffect "buffer_store_dwordx3 v[4:6], v0, s[4:7], 0 offen\0Av_mov_b32 v4, 0", "~{v4}"()
  call void asm sideeffect "buffer_store_dwordx2 v[4:5], v0, s[4:7], 0 offen\0Av_mov_b32 v4, 0", "~{v4}"()
  ret void
}

; Any other write of that data needs one wait state.
; CHECK-LABEL: load_over_data:
; CHECK: global_store_dwordx4 v[8:9], v[4:7], off
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: ds_read_b32 v6, v0
define amdgpu_kernel void @load_over_data() {
  call void asm sideeffect "global_store_dwordx4 v[8:9], v[4:7], off\0Ads_read_b32 v6, v0", "~{v6}"()
  ret void
}

; An accumulator is forwarded only between two of the same instruction. Any other waits as for an overlap.
; CHECK-LABEL: accumulator_chain:
; CHECK: v_mfma_f32_16x16x16_f16 [[SUM:v\[[0-9:]+\]]],
; CHECK-NEXT: v_mfma_f32_16x16x16_f16 [[SUM]], {{.*}}, [[SUM]]
; CHECK-NEXT: s_nop 4
; CHECK-NEXT: v_mfma_f32_16x16x16_bf16 [[SUM]], {{.*}}, [[SUM]]
define <4 x float> @accumulator_chain(<4 x float> %sum, <4 x half> %a, <4 x i16> %b) {
  %first = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %sum, i32 0, i32 0, i32 0)
  %same = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %first, i32 0, i32 0, i32 0)
  %other = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16bf16.1k(<4 x i16> %b, <4 x i16> %b, <4 x float> %same, i32 0, i32 0, i32 0)
  ret <4 x float> %other
}

; Conversions to 8 bits do not forward their part of a register, and read only vector registers.
; CHECK-LABEL: both_halves:
; CHECK: v_cvt_pk_fp8_f32 [[WORD:v[0-9]+]], v{{[0-9]+}}, v{{[0-9]+}}
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_cvt_pk_fp8_f32 [[WORD]], v{{[0-9]+}}, v{{[0-9]+}} op_sel
define i32 @both_halves(i32 %old, float %a, float inreg %b) {
  %low = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float %a, float %b, i32 %old, i1 false)
  %both = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float %b, float %a, i32 %low, i1 true)
  ret i32 %both
}

; Bit 28 of the mode register makes the wave skip vector instructions. The rounding mode needs no wait.
; CHECK-LABEL: vector_skip:
; CHECK: s_setreg_b32
; CHECK-NEXT: v_mov_b32_e32 v1, 0
; CHECK: s_setreg_b32
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mov_b32_e32 v1, 0
define void @vector_skip(i32 inreg %mode) {
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 %mode)
  call void asm sideeffect "v_mov_b32 v1, 0", "~{v1}"()
  call void @llvm.amdgcn.s.setreg(i32 1793, i32 %mode)
  call void asm sideeffect "v_mov_b32 v1, 0", "~{v1}"()
  ret void
}

; An ordinary write is minded only by the few that read other lanes.
; CHECK-LABEL: across_lanes:
; CHECK: v_mov_b32_e32 v1, 0
; CHECK-NEXT: v_mov_b32_e32 v2, v1
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_readfirstlane_b32 s4, v2
define void @across_lanes() {
  call void asm sideeffect "v_mov_b32 v1, 0\0Av_mov_b32 v2, v1\0Av_readfirstlane_b32 s4, v2", "~{v1},~{v2},~{s4}"()
  ret void
}

; A write of a mask's upper half counts like one of the whole.
; CHECK-LABEL: upper_half:
; CHECK: v_readlane_b32 vcc_hi, v0, 1
; CHECK-NEXT: s_nop 3
; CHECK-NEXT: v_div_fmas_f32
; CHECK-NEXT: v_readlane_b32 exec_hi, v0, 1
; CHECK-NEXT: s_nop 4
; CHECK-NEXT: v_readfirstlane_b32
define amdgpu_kernel void @upper_half() {
  call void asm sideeffect "v_readlane_b32 vcc_hi, v0, 1\0Av_div_fmas_f32 v1, v2, v3, v4\0Av_readlane_b32 exec_hi, v0, 1\0Av_readfirstlane_b32 s4, v2", "~{v1},~{vcc},~{s4}"()
  ret void
}
