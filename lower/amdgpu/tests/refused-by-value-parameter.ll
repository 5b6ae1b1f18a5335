; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: :3:1: error: a `byval` parameter must point into private memory
define i64 @read(ptr byval(i64) %object) {
  %value = load i64, ptr %object
  ret i64 %value
}
