; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; CHECK: :4:3: error: only a pointer can be `byval` or `byref`
define void @f(ptr %callee) {
  call void %callee(float byval(i64) 1.0)
  ret void
}
