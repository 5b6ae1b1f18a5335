; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; CHECK: undefined_name.ll:4:11: error: this name is not defined
define i32 @f() {
  ret i32 %nowhere
}
