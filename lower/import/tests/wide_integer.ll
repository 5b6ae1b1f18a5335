; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; CHECK: wide_integer.ll:3:16: error: an integer must have 1 to 4096 bits
define void @f(i5000 %x) {
  ret void
}
