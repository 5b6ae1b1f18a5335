; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; No store comes before the load in the code, but the wave before this one has run the one after it. The scalar cache
; would not show that.

@turn = internal addrspace(3) global i32 undef

; CHECK: ds_read_b32
; CHECK-NOT: s_load_dword
; CHECK: global_load_dword
define amdgpu_kernel void @test(ptr addrspace(1) %total) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %wave = lshr i32 %thread, 6
  br label %wait
wait:
  %turn = load atomic i32, ptr addrspace(3) @turn syncscope("workgroup") acquire, align 4
  %is_ours = icmp eq i32 %turn, %wave
  br i1 %is_ours, label %add, label %wait
add:
  %old = load i32, ptr addrspace(1) %total
  %new = add i32 %old, %wave
  store i32 %new, ptr addrspace(1) %total
  %next = add i32 %wave, 1
  store atomic i32 %next, ptr addrspace(3) @turn syncscope("workgroup") release, align 4
  ret void
}
