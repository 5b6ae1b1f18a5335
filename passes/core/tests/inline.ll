; RUN: stepwell-opt %s --inline --symbol-dce | FileCheck %s --implicit-check-not=@small
; A small callee goes away. One that forbids inlining, calls itself or may be replaced at link time stays a call.

; CHECK-LABEL: @caller
; CHECK: arith.muli
; CHECK: call @kept
; CHECK: call @recursive
; CHECK: call @replaceable
define i32 @caller(i32 %x) {
  %a = call i32 @small(i32 %x)
  %b = call i32 @kept(i32 %a)
  %c = call i32 @recursive(i32 %b)
  %d = call i32 @replaceable(i32 %c)
  ret i32 %d
}

define internal i32 @small(i32 %x) {
  %y = mul i32 %x, %x
  ret i32 %y
}

define internal i32 @kept(i32 %x) noinline {
  ret i32 %x
}

define internal i32 @recursive(i32 %x) {
  %y = call i32 @recursive(i32 %x)
  ret i32 %y
}

define weak i32 @replaceable(i32 %x) {
  ret i32 %x
}
