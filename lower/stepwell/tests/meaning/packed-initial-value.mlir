// RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
// These lanes are bits of one byte, not a byte each.

// CHECK: :5:1: error: this initial value is not supported
llvm.mlir.global external @flags(dense<true> : vector<8xi1>) {addr_space = 1 : i32} : vector<8xi1>
