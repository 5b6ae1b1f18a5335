; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Without a terminator there, ptxas sees an edge into the next block and widens the divergent region over the barrier.

; CHECK: st.volatile
; CHECK-NEXT: {{trap|exit}};

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_bad = icmp eq i32 %thread, %minus_one
  br i1 %is_bad, label %bad, label %good
bad:
  store volatile i32 1234, ptr addrspace(1) %data
  unreachable
good:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  ret void
}
