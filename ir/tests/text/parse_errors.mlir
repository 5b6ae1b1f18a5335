// RUN: stepwell-opt %s --split-input-file --verify-diagnostics
// Each fault is named at its own line.

func.func @f() {
  // expected-error @+1 {{`%x` is not defined}}
  %0 = arith.addi %x, %x : i32
  return
}

// -----

func.func @f(%y: i32) {
  %x = arith.constant 1 : i32
  // expected-error @+1 {{redefinition of `%x`}}
  %x = arith.addi %x, %x : i32
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{type `i64` here, but `i32` elsewhere}}
  %0 = arith.addi %x, %x : i64
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`^gone` is not a block of this region}}
  cf.br ^gone
}

// -----

func.func @f() {
  // expected-error @+1 {{not a value of type `i8`}}
  %0 = arith.constant 256 : i8
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{`99 : i64` is not a valid `predicate`}}
  %0 = "arith.cmpi"(%x, %x) <{predicate = 99}> : (i32, i32) -> i1
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs the property `value`}}
  %0 = "arith.constant"() : () -> i32
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the type has 2 elements, but there are 3}}
  %0 = arith.constant dense<[1, 2, 3]> : vector<2xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`linalg.fill` is not an op that stepwell knows}}
  linalg.fill
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error @+1 {{the op has 1 results, but 2 are named}}
  %a, %b = arith.addi %x, %x : i32
  return
}

// -----

func.func private @f()
// expected-error @+1 {{redefinition of symbol `f`}}
func.func private @f()

// -----

// expected-error @+1 {{nested more than 200 deep}}
module attributes {a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]} {}
