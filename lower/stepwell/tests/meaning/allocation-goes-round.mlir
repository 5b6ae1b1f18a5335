// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
// Each round reads what the one before allocated, so they cannot share one place.

// CHECK: alloca.u
func.func @test(%p: memref<512xi32>, %m: i32, %n: i32) attributes {gpu.kernel} {
  %c0 = arith.constant 0 : index
  %a = memref.alloca() : memref<i32>
  memref.store %m, %a[] : memref<i32>
  %k = arith.constant 2 : i32
  %z = arith.constant 0 : i32
  cf.br ^l(%z, %a : i32, memref<i32>)
^l(%i: i32, %old: memref<i32>):
  %new = memref.alloca() : memref<i32>
  memref.store %i, %new[] : memref<i32>
  %v = memref.load %old[] : memref<i32>
  memref.store %v, %p[%c0] : memref<512xi32>
  %j = arith.addi %i, %n : i32
  %c = arith.cmpi slt, %j, %k : i32
  cf.cond_br %c, ^l(%j, %new : i32, memref<i32>), ^x
^x:
  return
}
