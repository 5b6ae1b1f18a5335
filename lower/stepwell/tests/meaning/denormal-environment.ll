; RUN: stepwell-opt %s -mcpu=sm_90 | FileCheck %s --check-prefix=READ
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; LLVM 23 spells the denormal mode as a keyword.

; READ-LABEL: @both_types
; READ-SAME: "denormal-fp-math" = "preserve-sign,preserve-sign"
; CHECK-LABEL: both_types(
; CHECK: mul.rn.ftz.f32
define float @both_types(float %x) #0 {
  %square = fmul float %x, %x
  ret float %square
}

; With `.ftz` a denormal input would be lost.
; READ-LABEL: @keeps_inputs
; READ-SAME: "denormal-fp-math" = "dynamic,dynamic"
; READ-SAME: "denormal-fp-math-f32" = "preserve-sign,ieee"
; CHECK-LABEL: keeps_inputs(
; CHECK: mul.rn.f32
define float @keeps_inputs(float %x) denormal_fpenv(dynamic, float: preservesign|ieee) {
  %square = fmul float %x, %x
  ret float %square
}

; Folded, the product of 2^100 and the least denormal would not be zero.
; CHECK-LABEL: constant_input(
; CHECK: mul.rn.ftz.f32
define float @constant_input() denormal_fpenv(float: preservesign) {
  %product = fmul float 0x4630000000000000, 0x36A0000000000000
  ret float %product
}

attributes #0 = { nounwind denormal_fpenv(preservesign) memory(none) }
