// RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
// Two lanes share each byte.

// CHECK: :5:1: error: this initial value is not supported
llvm.mlir.global @b(dense<1> : tensor<2x2xi4>) {addr_space=1:i32} : !llvm.array<2 x vector<2xi4>>
