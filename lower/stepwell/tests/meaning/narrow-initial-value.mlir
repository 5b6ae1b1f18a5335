// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

// CHECK: minus_two[8] = {254, 255, 255, 255, 255, 255, 255, 255};
llvm.mlir.global external @minus_two(-2 : i32) {addr_space = 1 : i32} : i64
