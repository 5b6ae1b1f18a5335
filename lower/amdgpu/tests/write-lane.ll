; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -o - | FileCheck %s

; CHECK-LABEL: all_active:
; CHECK: v_writelane_b32 v{{[0-9]+}}, 7, 40
define amdgpu_kernel void @all_active(ptr addrspace(1) %p) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 7, i32 40, i32 %item)
  store i32 %written, ptr addrspace(1) %p
  ret void
}

; Lane 40 may be waiting in the caller, with a value of its own in every register.
; CHECK-LABEL: some_active:
; CHECK-NOT: v_writelane
; CHECK: s_lshl_b64 [[MASK:.*]], 1, 40
; CHECK: v_cndmask_b32{{.*}} v0, v0, 7, [[MASK]]
define i32 @some_active(i32 %old) {
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 7, i32 40, i32 %old)
  ret i32 %written
}
