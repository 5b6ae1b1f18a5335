// RUN: stepwell-opt %s --split-input-file --verify-diagnostics
// What passes count on is refused before they run.

func.func @f(%c: i1) {
  cf.cond_br %c, ^a, ^b
^a:
  %0 = arith.constant 1 : i32
  cf.br ^b
^b:
  // expected-error @+1 {{does not dominate this use}}
  %1 = arith.addi %0, %0 : i32
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{does not dominate this use}}
  %0 = arith.addi %0, %0 : i32
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{operand `lhs` of `arith.addi` must be an integer, but is `f32`}}
  %0 = arith.addi %x, %x : f32
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{must give a wider type}}
  %0 = arith.extsi %x : i32 to i16
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{has (i32) where the successor has (i64)}}
  cf.br ^a(%x : i32)
^a(%y: i64):
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{which is not a terminator}}
  %0 = arith.addi %x, %x : i32
}

// -----

func.func @f() {
  // expected-error @+1 {{must be the last op of its block}}
  return
  return
}

// -----

func.func @f(%x: i32) -> i64 {
  // expected-error @+1 {{has (i32) where the function has (i64)}}
  return %x : i32
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{has (i32, i32) where the callee has (i32)}}
  call @f(%x, %x) : (i32, i32) -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`@g` is not a function of this module}}
  call @g() : () -> ()
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{where the vector has (i32, i32)}}
  %0 = vector.from_elements %x : vector<2xi32>
  return
}

// -----

func.func @f(%c: i1, %x: i32) {
  %0 = scf.if %c -> i64 {
    // expected-error @+1 {{has (i32) where the result of the op around it has (i64)}}
    scf.yield %x : i32
  } else {
    scf.yield %x : i32
  }
  return
}

// -----

func.func @f(%m: memref<4x4xf32>, %i: index) {
  // expected-error @+1 {{where an index of the memref has (index, index)}}
  %0 = memref.load %m[%i] : memref<4x4xf32>
  return
}
