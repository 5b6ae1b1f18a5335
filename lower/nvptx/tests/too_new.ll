; RUN: not stepwell-llc %s -mcpu=sm_75 -o %t 2>&1 | FileCheck %s
; RUN: stepwell-llc %s -mcpu=sm_80 -o - | FileCheck %s --check-prefix=NEWER
; CHECK: too_new.ll:6:3: error: `llvm.nvvm.redux.sync.umax` needs sm_80, but the target is sm_75
; NEWER: redux.sync.max.u32
define i32 @largest(i32 %x) {
  %most = call i32 @llvm.nvvm.redux.sync.umax(i32 %x, i32 -1)
  ret i32 %most
}
