; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; The add cannot wrap, so its constant leaves the extension and both loads share one address.
; CHECK-LABEL: .func {{.*}}neighbours(
; CHECK: ld.global.b32 {{%r[0-9]+}}, {{\[}}[[BASE:%rd[0-9]+]]];
; CHECK-NEXT: ld.global.b32 {{%r[0-9]+}}, {{\[}}[[BASE]]+12];
define i32 @neighbours(ptr addrspace(1) %p, i32 %i) {
  %j = add nsw i32 %i, 3
  %a = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %b = getelementptr i32, ptr addrspace(1) %p, i32 %j
  %x = load i32, ptr addrspace(1) %a
  %y = load i32, ptr addrspace(1) %b
  %sum = add i32 %x, %y
  ret i32 %sum
}

; The add may wrap at 32 bits, so its constant must stay inside the extension.
; CHECK-LABEL: .func {{.*}}may_wrap(
; CHECK: add.s32 {{.*}}, 3;
; CHECK-NOT: +12]
; CHECK: ret;
define i32 @may_wrap(ptr addrspace(1) %p, i32 %i) {
  %j = add i32 %i, 3
  %b = getelementptr i32, ptr addrspace(1) %p, i32 %j
  %y = load i32, ptr addrspace(1) %b
  ret i32 %y
}

@tile = internal addrspace(3) global [64 x float] undef

; Both arms of the select are shared, so the store is.
; CHECK-LABEL: .func inferred(
; CHECK-NOT: cvta
; CHECK: st.shared.b32
define void @inferred(i1 %c) {
  %first = addrspacecast ptr addrspace(3) @tile to ptr
  %second = getelementptr float, ptr %first, i64 9
  %chosen = select i1 %c, ptr %first, ptr %second
  store float 1.0, ptr %chosen
  ret void
}
