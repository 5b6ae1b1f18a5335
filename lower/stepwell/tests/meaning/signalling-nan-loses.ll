; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; `v_max_f32` gives a NaN for a signalling one, where both of these give the number.

; CHECK-LABEL: chosen:
; CHECK-NOT: v_max_f32
; CHECK: v_cndmask_b32
define float @chosen(float %x) {
  %above = fcmp ogt float %x, 1.0
  %result = select i1 %above, float %x, float 1.0
  ret float %result
}

; CHECK-LABEL: greater:
; CHECK: v_max_f32{{.*}}, v0, v0
; CHECK: v_max_f32
define float @greater(float %x) {
  %result = call float @llvm.maximumnum.f32(float %x, float 2.0)
  ret float %result
}
