; RUN: stepwell-opt %s | FileCheck %s
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s --check-prefix=PTX
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s --check-prefix=GCN
; The alignment is an attribute from LLVM 22 on, and an operand before. Only the lanes of the mask touch memory.

; CHECK: ptr.masked_load {{.*}} alignment = 8
; CHECK: ptr.gather {{.*}} alignment = 4
; CHECK: ptr.masked_store {{.*}} alignment = 4
; CHECK: ptr.scatter {{.*}} alignment = 2

; PTX: bra
; PTX: ld.global.{{.}}32 {{.*}}];
; PTX: bra
; PTX: ld.global.{{.}}32 {{.*}}+4];
; PTX: st.global.{{.}}16
; GCN: s_and_saveexec_b64
; GCN: global_load_dword v
define void @f(ptr addrspace(1) %p, <2 x ptr addrspace(1)> %places, i32 %count) {
  %first = icmp ugt i32 %count, 0
  %second = icmp ugt i32 %count, 1
  %half = insertelement <2 x i1> poison, i1 %first, i32 0
  %mask = insertelement <2 x i1> %half, i1 %second, i32 1
  %a = call <2 x i32> @llvm.masked.load.v2i32.p1(ptr addrspace(1) align 8 %p, <2 x i1> %mask, <2 x i32> zeroinitializer)
  %b = call <2 x i32> @llvm.masked.gather.v2i32.v2p1(<2 x ptr addrspace(1)> %places, i32 4, <2 x i1> %mask, <2 x i32> zeroinitializer)
  call void @llvm.masked.store.v2i32.p1(<2 x i32> %b, ptr addrspace(1) %p, i32 4, <2 x i1> %mask)
  call void @llvm.masked.scatter.v2i32.v2p1(<2 x i32> %a, <2 x ptr addrspace(1)> align 2 %places, <2 x i1> %mask)
  ret void
}
