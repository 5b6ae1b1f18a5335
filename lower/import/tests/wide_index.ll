; RUN: stepwell-opt %s | FileCheck %s
; Offsets have at most 64 bits, however wide the layout makes a pointer.

; CHECK: ptr.ptr_add {{.*}}, i64
target datalayout = "e-p7:160:256"

define ptr addrspace(7) @f(ptr addrspace(7) %p, i32 %i) {
  %q = getelementptr i32, ptr addrspace(7) %p, i32 %i
  ret ptr addrspace(7) %q
}
