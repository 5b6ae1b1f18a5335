; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -o - | FileCheck %s

; CHECK-LABEL: tied:
; CHECK: v_fmac_f32_e32 v0, s0, v1
; CHECK: v_pk_add_f16 v0, v0, v0 op_sel:[1,0]
define float @tied(float %sum, float inreg %a, float %b) {
  %r = call float asm "v_fmac_f32 $0, $2, $3 ; a comment\0A v_pk_add_f16 $0, $0, $0 op_sel:[1,0]", "=v,0,s,v"(float %sum, float %a, float %b)
  ret float %r
}

; A clobbered register that belongs to the caller is kept for it.
; CHECK-LABEL: clobbers:
; CHECK: scratch_store_dword off, v40, s32
; CHECK: v_mov_b32_e32 v40, 7
; CHECK: scratch_load_dword v40, off, s32
define void @clobbers() {
  call void asm sideeffect "v_mov_b32 v40, $0", "i,~{v40}"(i32 7)
  ret void
}

; CHECK-LABEL: upper_case_clobber:
; CHECK: v_mov_b32_e32 [[KEPT:v[0-9]+]], v0
; CHECK: v_mov_b32_e32 v0, 0
; CHECK: v_mov_b32_e32 v0, [[KEPT]]
define i32 @upper_case_clobber(i32 %a) {
  call void asm sideeffect "v_mov_b32 v0, 0", "~{V0}"()
  ret i32 %a
}

; CHECK-LABEL: frame_pointer:
; CHECK: v_writelane_b32 [[LANES:v[0-9]+]], s33, 0
; CHECK: s_mov_b32 s33, 0
; CHECK: v_readlane_b32 s33, [[LANES]], 0
define void @frame_pointer() {
  call void asm sideeffect "s_mov_b32 s33, 0", "~{s33}"()
  ret void
}

; No value stays in `m0`, which `v_writelane_b32` needs here.
; CHECK-LABEL: out_of_m0:
; CHECK: s_mov_b32 m0, 5
; CHECK-NEXT: s_mov_b32 [[KEPT:s[0-9]+]], m0
; CHECK: v_add_u32_e32 v{{[0-9]+}}, [[KEPT]],
define amdgpu_kernel void @out_of_m0(ptr addrspace(1) %p, i32 %value, i32 %lane) {
  %five = call i32 asm sideeffect "s_mov_b32 $0, 5", "={m0}"()
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 %value, i32 %lane, i32 0)
  %sum = add i32 %written, %five
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: into_m0:
; CHECK: s_nop 7
; CHECK: v_add_u32_e32 v{{[0-9]+}}, s{{[0-9]+}},
define amdgpu_kernel void @into_m0(ptr addrspace(1) %p, i32 %value, i32 %lane) {
  %product = mul i32 %value, %lane
  call void asm sideeffect "s_nop 7", "{m0}"(i32 %product)
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 %value, i32 %lane, i32 0)
  %sum = add i32 %written, %product
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: tied_early:
; CHECK: v_mov_b32_e32 [[COPY:v[1-9]]], v0
; CHECK: v_sub_u32_e32 [[COPY]], [[COPY]], v0
define i32 @tied_early(i32 %a) {
  %r = call i32 asm "v_not_b32 $0, $0\0A v_sub_u32 $0, $0, $1", "=&v,v,0"(i32 %a, i32 %a)
  ret i32 %r
}

; CHECK-LABEL: tied_to_named:
; CHECK: v_mov_b32_e32 v5, v0
; CHECK: v_not_b32_e32 v5, v5
define i32 @tied_to_named(i32 %a) {
  %r = call i32 asm "v_not_b32 $0, $0", "={v5},0"(i32 %a)
  ret i32 %r
}

; CHECK-LABEL: constants:
; CHECK: v_mov_b32_e32 v0, -5
; CHECK: v_mov_b32_e32 v0, -1
; CHECK: v_mov_b32_e32 v0, 8
; CHECK: v_mov_b32_e32 v0, 3
; CHECK: v_pk_add_u16 v0, v0, -1
; CHECK: v_pk_add_f16 v0, v0, 1.0
define void @constants() {
  call void asm sideeffect "v_mov_b32 v0, ${0:n}\0A v_mov_b32 v0, $1", "i,i,~{v0}"(i32 5, i16 -1)
  call void asm sideeffect "v_mov_b32 v0, 010\0A v_mov_b32 v0, 0b11", "~{v0}"()
  call void asm sideeffect "v_pk_add_u16 v0, v0, 0xffffffff\0A v_pk_add_f16 v0, v0, 0x3c00", "~{v0}"()
  ret void
}
