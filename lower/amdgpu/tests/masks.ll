; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -o - | FileCheck %s
; Divergent control flow takes the short forms, and uniform control flow takes no mask at all.

; The join gets back the saved exec, and the `else` gets its lanes from that and the condition.
; CHECK-LABEL: if_else:
; CHECK: s_and{{(n1)?}}_saveexec_b64 [[SAVED:s\[[0-9:]+\]]],
; CHECK: global_store_dword
; CHECK: s_{{andn2|mov}}_b64 exec,
; CHECK: global_store_short
; CHECK: s_mov_b64 exec, [[SAVED]]
; CHECK: global_store_byte
define amdgpu_kernel void @if_else(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %low = icmp ult i32 %id, 7
  br i1 %low, label %then, label %else
then:
  store volatile i32 1, ptr addrspace(1) %p
  br label %join
else:
  store volatile i16 2, ptr addrspace(1) %p
  br label %join
join:
  store volatile i8 3, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: uniform:
; CHECK-NOT: exec
; CHECK: s_cbranch_scc
; CHECK-NOT: exec
; CHECK: s_endpgm
define amdgpu_kernel void @uniform(ptr addrspace(1) %p, i32 %n) {
  %none = icmp eq i32 %n, 0
  br i1 %none, label %join, label %then
then:
  store volatile i32 1, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

; The counter stays scalar, but lanes leave at different times, so each keeps its own copy from inside the loop.
; CHECK-LABEL: temporal:
; CHECK: [[LOOP:.LBB2_1]]:
; CHECK: s_add_i32 [[COUNT:s[0-9]+]],
; CHECK: v_mov_b32_e32 [[COPY:v[0-9]+]], [[COUNT]]
; CHECK: s_cbranch_execnz [[LOOP]]
; CHECK: global_store_dword v{{[0-9]+}}, [[COPY]]
define amdgpu_kernel void @temporal(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %seen = atomicrmw add ptr addrspace(1) %p, i32 1 monotonic
  %more = icmp ult i32 %seen, 100
  br i1 %more, label %loop, label %done
done:
  store i32 %next, ptr addrspace(1) %p
  ret void
}
