; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The waves meet at two different barriers, so the store comes before the load.

; CHECK: global_load_dword
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @test(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %o) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %w0 = lshr i32 %t, 6
  %w = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %w0)
  %c = icmp eq i32 %w, 0
  br i1 %c, label %cons, label %prod
cons:
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v = load i32, ptr addrspace(1) %a
  store i32 %v, ptr addrspace(1) %o
  ret void
prod:
  store i32 7, ptr addrspace(1) %a
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  ret void
}
