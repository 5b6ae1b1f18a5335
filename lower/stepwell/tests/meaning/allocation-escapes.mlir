// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
// The address goes round the loop as an integer.

// CHECK: alloca.u
func.func @test(%p: !llvm.ptr, %m: i32, %n: i32) attributes {gpu.kernel} {
  %k = arith.constant 2 : i32
  %z = arith.constant 0 : i32
  %a = memref.alloca() : memref<i32>
  memref.store %m, %a[] : memref<i32>
  %ai = memref.extract_aligned_pointer_as_index %a : memref<i32> -> index
  cf.br ^l(%z, %ai : i32, index)
^l(%i: i32, %old: index):
  %new = memref.alloca() : memref<i32>
  memref.store %i, %new[] : memref<i32>
  %o64 = arith.index_cast %old : index to i64
  %op = llvm.inttoptr %o64 : i64 to !llvm.ptr
  %v = llvm.load %op : !llvm.ptr -> i32
  llvm.store %v, %p : i32, !llvm.ptr
  %j = arith.addi %i, %n : i32
  %ni = memref.extract_aligned_pointer_as_index %new : memref<i32> -> index
  %c = arith.cmpi slt, %j, %k : i32
  cf.cond_br %c, ^l(%j, %ni : i32, index), ^x
^x:
  return
}
