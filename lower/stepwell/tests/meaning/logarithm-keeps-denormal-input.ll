; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Only results are flushed, so a denormal input is scaled before the instruction that would flush it.

; CHECK: v_cmp
; CHECK: v_log_f32
target triple = "amdgcn-amd-amdhsa"
define float @f(float %a) "denormal-fp-math-f32"="preserve-sign,ieee" { %r = call float @llvm.log2.f32(float %a)
ret float %r}
