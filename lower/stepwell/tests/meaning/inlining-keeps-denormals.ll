; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The first callee keeps denormals although its caller flushes them. The second takes its caller's mode.

; CHECK: mul.rn.f32
define internal float @keeps(float %a, float %b) {
  %product = fmul float %a, %b
  ret float %product
}

define internal float @follows(float %a, float %b) "denormal-fp-math-f32"="dynamic,dynamic" {
  %sum = fadd float %a, %b
  ret float %sum
}

; CHECK: .entry test
; CHECK: call {{.*}}keeps
; CHECK: add.rn.ftz.f32
define ptx_kernel void @test(ptr %out, float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %product = call float @keeps(float %a, float %b)
  %sum = call float @follows(float %product, float %b)
  store float %sum, ptr %out
  ret void
}
