// RUN: stepwell-opt %s --allow-unregistered-dialect | stepwell-opt --allow-unregistered-dialect | FileCheck %s
// RUN: not stepwell-opt %s 2>&1 | FileCheck %s --check-prefix=STRICT
// What no dialect defines survives reading and printing, with the aliases that it refers to.

#inner = #other.thing<[1, 2]>
// CHECK: #inner = #other.thing<[1, 2]>
// CHECK: func.func @"a name"(%arg0: !other.box<#inner, (i32) -> i1>)
func.func @"a name"(%box: !other.box<#inner, (i32) -> i1>) {
  // CHECK-NEXT: %0, %1 = "other.open"(%arg0) <{key = "a\22b\0A"}> ({
  // CHECK-NEXT: ^bb0(%arg1: si8):
  // CHECK: {set = affine_set<(d0) : (d0 >= 0)>} : (!other.box<#inner, (i32) -> i1>) -> (vector<[4]xf32>, tensor<?x2xf8E5M2>)
  // STRICT: unknown.mlir:13:13: error: `other.open` is of an unknown dialect
  %pair:2 = "other.open"(%box) <{key = "a\"b\n"}> ({
  ^entry(%x: si8):
    "other.end"(%x) : (si8) -> ()
  }) {set = affine_set<(d0) : (d0 >= 0)>} : (!other.box<#inner, (i32) -> i1>) -> (vector<[4]xf32>, tensor<?x2xf8E5M2>)
  // CHECK-NEXT: "other.use"(%1)
  "other.use"(%pair#1) : (tensor<?x2xf8E5M2>) -> ()
  return
}
