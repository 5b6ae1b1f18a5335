; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Where a function flushes denormals, every op that computes does. Those that only change the sign must not.

; CHECK: cvt.rn.ftz.f32.f64
; CHECK: min.NaN.ftz.f32
; CHECK: neg.f32
define float @flushed(double %wide, float %y) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %x = fptrunc double %wide to float
  %least = call float @llvm.minimum.f32(float %x, float %y)
  %negated = fneg float %least
  ret float %negated
}
