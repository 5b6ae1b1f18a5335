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
