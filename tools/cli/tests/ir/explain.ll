; RUN: stepwell-llc %s -mcpu=sm_90 -o %t --explain=- | FileCheck %s
; The page says why a constant was not folded, links the output to the input, and keeps names as text.

; CHECK: line 13: ptr.load of 4 bytes in space 1: [base]; 3 stays inside the index
; CHECK: line 14: ptr.store of 4 bytes in space 1: [base + 8]
; CHECK: &lt;b&gt;bold
; CHECK: <span data-line="14">{{.}}st.global.b32

define void @"<b>bold"(ptr addrspace(1) %p, i32 %i) {
  %j = add i32 %i, 3
  %from = getelementptr i32, ptr addrspace(1) %p, i32 %j
  %to = getelementptr i32, ptr addrspace(1) %p, i32 2
  %value = load i32, ptr addrspace(1) %from
  store i32 %value, ptr addrspace(1) %to
  ret void
}
