; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Each kind of access takes the parts of its address that it can.

@tile = internal addrspace(3) global [1024 x float] poison
@table = protected addrspace(1) global [16 x i32] zeroinitializer

; CHECK-LABEL: scalar_base:
; CHECK: global_store_dword v{{[0-9]+}}, v{{[0-9]+}}, s[{{[0-9:]+}}] offset:16
define amdgpu_kernel void @scalar_base(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %id
  %at = getelementptr inbounds i8, ptr addrspace(1) %lane, i64 16
  store i32 1, ptr addrspace(1) %at
  ret void
}

; The lane offset of the scalar-base form is unsigned, so an index that may be negative cannot go there.
; CHECK-LABEL: signed_index:
; CHECK: v_mad_i64_i32 [[ADDRESS:v\[[0-9:]+\]]]
; CHECK: global_store_dword [[ADDRESS]], v{{[0-9]+}}, off
define amdgpu_kernel void @signed_index(ptr addrspace(1) %p, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %index = xor i32 %id, %n
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %index
  store i32 1, ptr addrspace(1) %at
  ret void
}

; A flat access picks its space before it adds the constant, so only a step within one object may be folded.
; CHECK-LABEL: flat_steps:
; CHECK: flat_store_dword v[0:1], v{{[0-9]+}} offset:8
; CHECK-NOT: offset:64
; CHECK: s_setpc_b64
define void @flat_steps(ptr %p) {
  %inside = getelementptr inbounds i8, ptr %p, i64 8
  store volatile i32 1, ptr %inside
  %anywhere = getelementptr i8, ptr %p, i64 64
  store volatile i32 1, ptr %anywhere
  ret void
}

; CHECK-LABEL: paired_lds:
; CHECK: ds_read2_b32 v[{{[0-9:]+}}], v{{[0-9]+}} offset1:128
define amdgpu_kernel void @paired_lds(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @llvm.amdgcn.s.barrier()
  %first = getelementptr inbounds float, ptr addrspace(3) @tile, i32 %id
  %second = getelementptr inbounds float, ptr addrspace(3) %first, i32 128
  %a = load float, ptr addrspace(3) %first
  %b = load float, ptr addrspace(3) %second
  %sum = fadd float %a, %b
  store float %sum, ptr addrspace(3) %first
  ret void
}

; CHECK-LABEL: symbol_and_offset:
; CHECK: table@rel32@lo+12
; CHECK: table@rel32@hi+20
define ptr addrspace(1) @symbol_and_offset() {
  ret ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @table, i64 8)
}
