// RUN: stepwell-opt %s --mlir-print-debuginfo > %t
// RUN: FileCheck %s < %t
// RUN: stepwell-opt %t --mlir-print-op-generic --mlir-print-debuginfo | stepwell-opt --mlir-print-debuginfo | diff - %t
// The custom and the generic form hold the same, and nothing is folded or reordered.

!p = !ptr.ptr<#llvm.address_space<1>>

// CHECK-LABEL: @numbers
func.func @numbers() {
  // CHECK-NEXT: arith.constant -1 : i8
  // CHECK-NEXT: arith.constant true
  // CHECK-NEXT: arith.constant 340282366920938463463374607431768211455 : i128
  // CHECK-NEXT: arith.constant 1.000000e-01 : f32
  // CHECK-NEXT: arith.constant 1.0000001e+00 : f32
  // CHECK-NEXT: arith.constant 0x7FC1 : bf16
  // CHECK-NEXT: arith.constant -0.000000e+00 : f64
  // CHECK-NEXT: arith.constant dense<{{\[\[}}1, 2], [3, -1]]> : vector<2x2xi16>
  %0 = arith.constant 255 : i8
  %1 = arith.constant true
  %2 = arith.constant -1 : i128
  %3 = arith.constant 0.1 : f32
  %4 = arith.constant 0x3F800001 : f32
  %5 = arith.constant 0x7fc1 : bf16
  %6 = arith.constant -0.0 : f64
  %7 = arith.constant dense<"0x010002000300FFFF"> : vector<2x2xi16>
  return
}

// CHECK-LABEL: @properties
func.func @properties(%p: !p, %i: i32, %f: f32, %v: vector<4xf32>, %n: index) {
  // CHECK-NEXT: arith.addi %arg1, %arg1 overflow<nsw, nuw> : i32 loc("k.py":3:7)
  // CHECK-NEXT: arith.ori %arg1, %arg1 {sw.disjoint} : i32{{$}}
  // CHECK-NEXT: arith.cmpf ult, %arg2, %arg2 fastmath<nnan> : f32
  // CHECK-NEXT: ptr.ptr_add inbounds %arg0, %arg1 {sw.nuw} :
  // CHECK-NEXT: ptr.load volatile %arg0 atomic syncscope("agent") acquire alignment = 4 :
  // CHECK-NEXT: vector.extract %arg3[3] :
  // CHECK-NEXT: vector.extract %arg3[%arg4] :
  // CHECK-NEXT: "sw.atomic_rmw"(%arg0, %arg1) <{ordering = 2 : i32}> {sw.kind = "umax"}
  // CHECK-NEXT: llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
  %0 = arith.addi %i, %i overflow<nuw, nsw> : i32 loc(#later)
  %1 = arith.ori %i, %i {sw.disjoint} : i32 loc(unknown)
  %2 = arith.cmpf ult, %f, %f fastmath<nnan> : f32
  %3 = ptr.ptr_add inbounds %p, %i {sw.nuw} : <#llvm.address_space<1>>, i32
  %4 = ptr.load volatile %p atomic syncscope("agent") acquire alignment = 4 : !p -> i32
  %5 = vector.extract %v[3] : f32 from vector<4xf32>
  %6 = vector.extract %v[%n] : f32 from vector<4xf32>
  %7 = "sw.atomic_rmw"(%p, %i) <{ordering = 2 : i32}> {sw.kind = "umax"} : (!p, i32) -> i32
  %8 = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
  return
}

// CHECK-LABEL: @blocks
func.func @blocks(%x: i32) -> i32 {
  // CHECK-NEXT: cf.br ^bb2
  cf.br ^defines
^uses(%a: i32):
  // CHECK: arith.muli %0, %2 : i32
  %product = arith.muli %a, %late : i32
  return %product : i32
^defines:
  %late = arith.addi %x, %x : i32
  // CHECK: default: ^bb1(%arg0 : i32),
  // CHECK-NEXT: -7: ^bb1(%2 : i32)
  cf.switch %x : i32, [default: ^uses(%x : i32), -7: ^uses(%late : i32)]
}

#later = loc(callsite("f"("k.py":3:7) at "k.py":9:1))
