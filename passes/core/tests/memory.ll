; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; Aligned neighbours merge, also when the stores stand between the loads.
; CHECK-LABEL: .entry in_place(
; CHECK: ld.global.v2.b32
; CHECK: st.global.v2.b32
define ptx_kernel void @in_place(ptr align 8 %p) {
  %q = getelementptr i32, ptr %p, i64 1
  %a = load i32, ptr %p
  %a2 = mul i32 %a, %a
  store i32 %a2, ptr %p
  %b = load i32, ptr %q
  %b2 = mul i32 %b, %b
  store i32 %b2, ptr %q
  ret void
}

; The store may write what the second load reads, so the loads stay apart and go through the coherent cache.
; CHECK-LABEL: .entry may_alias(
; CHECK: ld.global.b32
; CHECK-NEXT: st.global.b32
; CHECK-NEXT: ld.global.b32
define ptx_kernel void @may_alias(ptr align 8 %p, ptr %out) {
  %q = getelementptr i32, ptr %p, i64 1
  %a = load i32, ptr %p
  store i32 %a, ptr %out
  %b = load i32, ptr %q
  store volatile i32 %b, ptr %out
  ret void
}

; Nothing else reaches what a `noalias` pointer does, and nothing is written through it.
; CHECK-LABEL: .entry read_only(
; CHECK: ld.global.nc.b32
define ptx_kernel void @read_only(ptr noalias %p, ptr %out) {
  %a = load i32, ptr %p
  store i32 %a, ptr %out
  ret void
}

; A variable that is written whole and read in halves, on two paths, needs no memory.
; CHECK-LABEL: .func {{.*}}promoted(
; CHECK-NOT: local
; CHECK: ret;
define float @promoted(i1 %c, i64 %x) {
entry:
  %slot = alloca i64
  store i64 %x, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 4
  br i1 %c, label %change, label %join
change:
  store float 2.0, ptr %high
  br label %join
join:
  %result = load float, ptr %high
  ret float %result
}

@table = internal addrspace(4) constant [2 x i32] [i32 5, i32 77]

; CHECK-LABEL: .func {{.*}}from_constant(
; CHECK-NOT: ld.const
; CHECK: [func_retval0], 77;
define i32 @from_constant() {
  %value = load i32, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @table, i64 4)
  ret i32 %value
}
