; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; RUN: stepwell-llc %s -mcpu=sm_90 -mattr=+ptx83 -o - | FileCheck %s --check-prefix=NEWER
; CHECK: wide_constraint.ll:6:3: error: the constraint `q` needs PTX 8.3; add `-mattr=+ptx83`
; NEWER: .reg .b128
define void @store(ptr %to, i128 %value) {
  call void asm sideeffect "st.b128 [$0], $1;", "l,q"(ptr %to, i128 %value)
  ret void
}
