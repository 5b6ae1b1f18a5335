// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

// CHECK: a[4] = {1
llvm.mlir.global @a(true) {addr_space=1:i32} : i32
