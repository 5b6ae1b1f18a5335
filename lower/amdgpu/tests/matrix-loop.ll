; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -o - | FileCheck %s
; An accumulator stays in its registers from one round to the next.

; CHECK: [[LOOP:.LBB0_1]]:
; CHECK-NOT: v_mov_b
; CHECK: v_mfma_f32_32x32x8_f16 [[SUM:v\[[0-9:]+\]]], v[{{[0-9:]+}}], v[{{[0-9:]+}}], [[SUM]]
; CHECK-NOT: v_mov_b
; CHECK: s_cbranch_scc{{.}} [[LOOP]]
define amdgpu_kernel void @accumulate(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr inbounds <4 x half>, ptr addrspace(1) %in, i32 %id
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <16 x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %a = load volatile <4 x half>, ptr addrspace(1) %mine
  %more = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %a, <16 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  store <16 x float> %more, ptr addrspace(1) %out
  ret void
}
