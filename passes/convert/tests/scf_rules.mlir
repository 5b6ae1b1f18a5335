// RUN: stepwell-opt %s --canonicalize | FileCheck %s
// A branch or a loop whose way is known gives way to the ops that run.

// CHECK-LABEL: @known_condition
// CHECK-NEXT: %0 = arith.muli %arg0, %arg0
// CHECK-NEXT: return %0
func.func @known_condition(%x: i32) -> i32 {
  %false = arith.constant false
  %r = scf.if %false -> i32 {
    scf.yield %x : i32
  } else {
    %square = arith.muli %x, %x : i32
    scf.yield %square : i32
  }
  return %r : i32
}

// As an unsigned number -1 is the greatest, so only the signed loop never runs.
// CHECK-LABEL: @trips
// CHECK-NOT: scf.for
// CHECK: [[ONCE:%[0-9]+]] = arith.muli %arg0, %arg0
// CHECK-NEXT: scf.for unsigned {{.*}} = [[ONCE]])
// CHECK-NOT: scf.for
func.func @trips(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %minus = arith.constant -1 : i32
  %never = scf.for %i = %zero to %minus step %one iter_args(%a = %x) -> i32 : i32 {
    scf.yield %i : i32
  }
  %once = scf.for %i = %zero to %one step %one iter_args(%a = %never) -> i32 : i32 {
    %square = arith.muli %a, %a : i32
    scf.yield %square : i32
  }
  %often = scf.for unsigned %i = %zero to %minus step %one iter_args(%a = %once) -> i32 : i32 {
    %square = arith.muli %a, %a : i32
    scf.yield %square : i32
  }
  return %often : i32
}
