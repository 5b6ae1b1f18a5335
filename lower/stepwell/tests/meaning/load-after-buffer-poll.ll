; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The wave before this one has stored the total, and says so through a buffer atomic.

; CHECK: buffer_atomic_add
; CHECK-NOT: s_load_dword
; CHECK: global_load_dword
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @test(ptr addrspace(1) noalias %total, ptr addrspace(8) noalias %flag) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %wave = lshr i32 %thread, 6
  br label %wait
wait:
  %turn = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 0, ptr addrspace(8) %flag, i32 0, i32 0, i32 0)
  %is_ours = icmp eq i32 %turn, %wave
  br i1 %is_ours, label %add, label %wait
add:
  fence syncscope("workgroup") acquire
  %old = load i32, ptr addrspace(1) %total
  %new = add i32 %old, %wave
  store i32 %new, ptr addrspace(1) %total
  fence syncscope("workgroup") release
  %x = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 1, ptr addrspace(8) %flag, i32 0, i32 0, i32 0)
  ret void
}
