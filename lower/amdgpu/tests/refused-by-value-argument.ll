; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: :6:3: error: a `byval` parameter must point into private memory
declare void @take(ptr addrspace(3) byval(i64))

define void @pass(ptr addrspace(3) %shared) {
  call void @take(ptr addrspace(3) byval(i64) %shared)
  ret void
}
