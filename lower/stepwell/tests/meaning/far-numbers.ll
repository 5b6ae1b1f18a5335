; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; CHECK: xor.b32
define i32 @test(i32 %0, i32 %1) {
  br label %999990
999990:
  %999991 = mul i32 %0, %1
  %999999 = xor i32 %999991, %0
  ret i32 %999999
}
