; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s

; The write-back counts on vmcnt, so the wait after it stays although nothing else is outstanding.
; CHECK-LABEL: agent_fence:
; CHECK: buffer_wbl2 sc1
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CHECK-NEXT: buffer_inv sc1
define amdgpu_kernel void @agent_fence() {
  fence syncscope("agent") acq_rel
  ret void
}

; A work-group shares its cache, so only LDS is waited for.
; CHECK-LABEL: workgroup_fence:
; CHECK: ds_write_b32
; CHECK-NOT: vmcnt
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: s_barrier
define amdgpu_kernel void @workgroup_fence(ptr addrspace(1) %p, ptr addrspace(3) %q) {
  store i32 1, ptr addrspace(1) %p
  store i32 1, ptr addrspace(3) %q
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  ret void
}

; The address of a function in another module comes from a load, which the call must wait for.
; CHECK-LABEL: call_through_table:
; CHECK: s_load_dwordx2 [[TARGET:s\[[0-9:]+\]]], s[{{[0-9:]+}}], 0x0
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK: s_swappc_b64 s[30:31], [[TARGET]]
declare void @elsewhere()
define void @call_through_table() {
  call void @elsewhere()
  ret void
}

; CHECK-LABEL: compare_then_choose:
; CHECK: v_cmp_
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_cndmask_b32
define i32 @compare_then_choose(i32 %a, i32 %b, i32 %c, i32 %d) {
  %less = icmp slt i32 %a, %b
  %chosen = select i1 %less, i32 %c, i32 %d
  ret i32 %chosen
}

; Eight passes and three more lie between this product and a store of it.
; CHECK-LABEL: product_then_store:
; CHECK: v_mfma_f32_32x32x8_f16
; CHECK-NEXT: s_nop 7
; CHECK-NEXT: s_nop 2
; CHECK-NEXT: global_store_dword
define void @product_then_store(ptr addrspace(1) %p, <4 x half> %a, <4 x half> %b) {
  %d = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %b, <16 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %first = extractelement <16 x float> %d, i32 0
  store float %first, ptr addrspace(1) %p
  ret void
}
