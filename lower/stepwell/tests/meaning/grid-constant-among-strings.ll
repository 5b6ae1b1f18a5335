; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The address must be the parameter's own, whatever other attributes follow.

; CHECK-NOT: .local
; CHECK: cvta.param
define ptx_kernel void @escapes(ptr byval([16 x i32]) "nvvm.grid_constant" "other" %map, ptr %out) {
  store ptr %map, ptr %out
  ret void
}
