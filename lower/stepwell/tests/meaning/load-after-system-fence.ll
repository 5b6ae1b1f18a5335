; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The kernels write neither `%in` nor `@data`, but an earlier grid or the host does. ptxas merges loads that are `.nc`.

@flag = addrspace(1) externally_initialized global i32 0
@data = addrspace(1) externally_initialized global i32 0

; CHECK-NOT: .nc
; CHECK: griddepcontrol.wait
; CHECK-NOT: .nc
define ptx_kernel void @dependent(ptr %in, ptr noalias %out) {
  call void @llvm.nvvm.griddepcontrol.wait()
  %value = load i32, ptr %in
  store i32 %value, ptr %out
  ret void
}

; CHECK: membar.sys
; CHECK-NOT: .nc
; CHECK: ret
define ptx_kernel void @polling(ptr noalias %out) {
entry:
  %before = load i32, ptr addrspace(1) @data
  br label %wait
wait:
  %flag = load volatile i32, ptr addrspace(1) @flag
  %is_set = icmp ne i32 %flag, 0
  br i1 %is_set, label %done, label %wait
done:
  call void @llvm.nvvm.membar.sys()
  %after = load i32, ptr addrspace(1) @data
  %change = sub i32 %after, %before
  store i32 %change, ptr %out
  ret void
}
