// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
// A size that only turns out to be one does not drop its dimension.

// CHECK: st.global.{{.*}}+516]
func.func @test(%p: memref<8x64xi32>, %m: i32) attributes {gpu.kernel} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %v = memref.subview %p[2, 0] [%c1, 4] [1, 1] : memref<8x64xi32> to memref<?x4xi32, strided<[64, 1], offset: 128>>
  memref.store %m, %v[%c0, %c1] : memref<?x4xi32, strided<[64, 1], offset: 128>>
  return
}
