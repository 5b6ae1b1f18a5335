; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; An indirect call takes its alignments from metadata, and the next call has its own.
; CHECK: .param .align 16 .b8 $argument0[8]
; CHECK: .param .align 4 .b8 $argument0[8]
define void @twice(ptr %callee, { i32, i32 } %pair) {
  call void %callee({ i32, i32 } %pair), !callalign !0
  call void %callee({ i32, i32 } %pair)
  ret void
}

!0 = !{i32 65552}
