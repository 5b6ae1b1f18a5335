// RUN: stepwell-opt %s --cse | FileCheck %s

// Operands may be in either order, but flags must agree.
// CHECK-LABEL: @equal
// CHECK-NEXT: [[PLAIN:%\w+]] = arith.addi
// CHECK-NEXT: [[FLAGGED:%\w+]] = arith.addi {{.*}}nsw
// CHECK-NEXT: return [[PLAIN]], [[PLAIN]], [[FLAGGED]]
func.func @equal(%x: i32, %y: i32) -> (i32, i32, i32) {
  %a = arith.addi %x, %y : i32
  %b = arith.addi %y, %x : i32
  %c = arith.addi %x, %y overflow<nsw> : i32
  return %a, %b, %c : i32, i32, i32
}

// Neither side of a branch dominates the other.
// CHECK-LABEL: @siblings
// CHECK-COUNT-2: arith.muli
func.func @siblings(%c: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^yes, ^no
^yes:
  %a = arith.muli %x, %x : i32
  return %a : i32
^no:
  %b = arith.muli %x, %x : i32
  return %b : i32
}
