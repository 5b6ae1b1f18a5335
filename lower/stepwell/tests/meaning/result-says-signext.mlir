// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

// CHECK: {{cvt.s32.s8|bfe.s32|shr.s32}}
func.func @f(%a: i32) -> (i8 {llvm.signext}) { %t = arith.trunci %a : i32 to i8
 return %t : i8 }
