// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

// CHECK: .reqnctapercluster 2, 1, 1
// CHECK: mul.rn.ftz.f32
llvm.func @test(%p: !llvm.ptr<1>, %x: f32) attributes {nvvm.kernel, nvvm.cluster_dim = array<i32: 2, 1, 1>,
    passthrough = [["denormal-fp-math-f32", "preserve-sign,preserve-sign"]]} {
  %square = llvm.fmul %x, %x : f32
  llvm.store %square, %p : f32, !llvm.ptr<1>
  llvm.return
}
