// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
// Neither is marked as having side effects. One clobbers memory, and the other has no output.

// CHECK: atom.global.add.u32
// CHECK: ld.global
// CHECK: prefetch.global.L2
llvm.func @test(%p: !llvm.ptr<1>, %m: i32, %n: i32) attributes {nvvm.kernel} {
  llvm.store %n, %p : i32, !llvm.ptr<1>
  %old = llvm.inline_asm "atom.global.add.u32 $0, [$1], $2;", "=r,l,r,~{memory}" %p, %m : (!llvm.ptr<1>, i32) -> i32
  %new = llvm.load %p : !llvm.ptr<1> -> i32
  %q = llvm.getelementptr %p[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
  llvm.store %new, %q : i32, !llvm.ptr<1>
  llvm.inline_asm "prefetch.global.L2 [$0];", "l" %q : (!llvm.ptr<1>) -> ()
  llvm.return
}
