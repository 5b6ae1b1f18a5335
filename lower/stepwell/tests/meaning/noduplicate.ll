; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Inlining either helper would make two calls of one.

; CHECK-LABEL: .entry twice(
; CHECK-COUNT-2: call by_callee
; CHECK-COUNT-2: call by_call
declare void @once() noduplicate

define internal void @by_callee() {
  call void @once()
  ret void
}

define internal void @by_call() {
  call void asm sideeffect "only_here:", ""() noduplicate
  ret void
}

define ptx_kernel void @twice() {
  call void @by_callee()
  call void @by_callee()
  call void @by_call()
  call void @by_call()
  ret void
}
