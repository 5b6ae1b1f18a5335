// RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
// It changes what the grid's size means, so it cannot be dropped.

// CHECK: :5:1: error: the function attribute `nvvm.blocksareclusters` is not supported
llvm.func @test() attributes {nvvm.kernel, nvvm.blocksareclusters} {
  llvm.return
}
