; RUN: stepwell-llc %s -mcpu=tahiti -o - | FileCheck %s
; GFX6 reaches global memory through a buffer resource with a 64-bit lane address, and its adds always have a carry.

; CHECK: .amdgcn_target "amdgcn-amd-amdhsa--gfx600"
; CHECK: buffer_load_dword [[X:v[0-9]+]], v[{{[0-9:]+}}], s[{{[0-9:]+}}], 0 addr64 offset:4
; CHECK: v_add_i32_e32 [[Y:v[0-9]+]], vcc, 5, [[X]]
; CHECK: buffer_store_dword [[Y]], v[{{[0-9:]+}}], s[{{[0-9:]+}}], 0 addr64
define amdgpu_kernel void @shift(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %id
  %next = getelementptr inbounds i32, ptr addrspace(1) %mine, i32 1
  %x = load i32, ptr addrspace(1) %next
  %y = add i32 %x, 5
  store i32 %y, ptr addrspace(1) %mine
  ret void
}
