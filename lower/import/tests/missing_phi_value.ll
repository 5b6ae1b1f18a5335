; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; CHECK: missing_phi_value.ll:9:3: error: a phi of this block has no value
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %x = phi i32 [1, %side]
  ret i32 %x
}
