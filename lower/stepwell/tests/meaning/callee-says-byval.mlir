// RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
// Only the callee says that its argument is passed by value.

// CHECK: .entry test
// CHECK: .param .align 8 .b8 $argument0[8]
llvm.func @f(%s: !llvm.ptr {llvm.byval = i64, llvm.align = 8 : i64}) -> i64 attributes {no_inline} {
  %v = llvm.load %s : !llvm.ptr -> i64
  llvm.return %v : i64
}
llvm.func @test(%p: !llvm.ptr, %m: i32, %n: i32) attributes {nvvm.kernel} {
  %v = llvm.call @f(%p) : (!llvm.ptr) -> i64
  %q = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %v, %q : i64, !llvm.ptr
  llvm.return
}
