; RUN: stepwell-opt %s -mcpu=sm_90 --canonicalize | FileCheck %s

; CHECK-LABEL: @literal
; CHECK: arith.constant true
define i1 @literal() {
  %is = call i1 @llvm.is.constant.i32(i32 3)
  ret i1 %is
}

; CHECK-LABEL: @parameter
; CHECK: arith.constant false
define i1 @parameter(i32 %x) {
  %is = call i1 @llvm.is.constant.i32(i32 %x)
  ret i1 %is
}
