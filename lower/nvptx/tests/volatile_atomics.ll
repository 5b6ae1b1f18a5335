; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; ptxas drops an unused relaxed load, which a volatile access forbids.

; CHECK: ld.volatile.global.b32
; CHECK: st.volatile.global.b32
define void @poll(ptr addrspace(1) %flag) {
  %unused = load atomic volatile i32, ptr addrspace(1) %flag monotonic, align 4
  store atomic volatile i32 1, ptr addrspace(1) %flag syncscope("block") monotonic, align 4
  ret void
}
