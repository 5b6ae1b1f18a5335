; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The wait after `buffer_wbl2` is not redundant, although no load or store is outstanding.

; CHECK: buffer_wbl2
; CHECK-NOT: global_store
; CHECK: s_waitcnt vmcnt(0)
; CHECK: global_store

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  fence syncscope("agent") release
  store atomic i32 1, ptr addrspace(1) %own syncscope("agent") monotonic, align 4
  ret void
}
