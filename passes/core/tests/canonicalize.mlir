// RUN: stepwell-opt %s --allow-unregistered-dialect --canonicalize | FileCheck %s

// Constants gather across a chain, and a multiply by a power of two is a shift.
// CHECK-LABEL: @gather
// CHECK-DAG: [[SEVEN:%\w+]] = arith.constant 7
// CHECK: [[SUM:%\w+]] = arith.addi %arg0, [[SEVEN]]
// CHECK-NEXT: arith.shli [[SUM]]
func.func @gather(%x: i32) -> i32 {
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %a = arith.addi %c3, %x : i32
  %b = arith.addi %a, %c4 : i32
  %c = arith.muli %b, %c4 : i32
  return %c : i32
}

// A constant branch takes its dead side and the join's argument with it.
// CHECK-LABEL: @constant_branch
// CHECK-NEXT: return %arg1
func.func @constant_branch(%x: i32, %y: i32) -> i32 {
  %false = arith.constant false
  cf.cond_br %false, ^yes, ^no
^yes:
  cf.br ^join(%x : i32)
^no:
  cf.br ^join(%y : i32)
^join(%z: i32):
  return %z : i32
}

// The counter stays below 100, so it is not negative and the signed division is a shift. The unused sum goes.
// CHECK-LABEL: @counter_range
// CHECK: ^bb1({{%\w+}}: i32):
// CHECK: arith.shrui
// CHECK-NOT: arith.muli
func.func @counter_range(%x: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c100 = arith.constant 100 : i32
  cf.br ^loop(%c0, %x : i32, i32)
^loop(%i: i32, %unused: i32):
  %quarter = arith.divsi %i, %c4 : i32
  "test.use"(%quarter) : (i32) -> ()
  %more = arith.muli %unused, %x : i32
  %next = arith.addi %i, %c1 : i32
  %again = arith.cmpi slt, %next, %c100 : i32
  cf.cond_br %again, ^loop(%next, %more : i32, i32), ^done
^done:
  return
}

// -0 + 0 is +0, so the add stays.
// CHECK-LABEL: @positive_zero
// CHECK: arith.addf
func.func @positive_zero(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %sum = arith.addf %x, %zero : f32
  return %sum : f32
}
