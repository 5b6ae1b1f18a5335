; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; A vector store can reach memory before an earlier scalar load does.

; CHECK-LABEL: overwritten:
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK: s_load_dword s{{[0-9]+}},
; CHECK-NOT: global_store
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK: global_store_dword
; CHECK: global_store_dword
define amdgpu_kernel void @overwritten(ptr addrspace(1) %p, i32 %new, i32 %pad) {
  %old = load i32, ptr addrspace(1) %p
  store i32 %new, ptr addrspace(1) %p
  %q = getelementptr i32, ptr addrspace(1) %p, i64 100
  store i32 %old, ptr addrspace(1) %q
  ret void
}

; Another wave may store once it is past the barrier.
; CHECK-LABEL: before_barrier:
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK: s_load_dword s{{[0-9]+}},
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK: s_barrier
define amdgpu_kernel void @before_barrier(ptr addrspace(1) %p) {
  %old = load i32, ptr addrspace(1) %p
  call void @llvm.amdgcn.s.barrier()
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %p
  ret void
}
