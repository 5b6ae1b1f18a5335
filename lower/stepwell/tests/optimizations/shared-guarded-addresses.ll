; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Two guarded stores a constant apart compute the rest of their address once.

; CHECK: mul.wide
; CHECK-NOT: mul.wide
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_odd = trunc i32 %thread to i1
  %index = shl nsw i32 %thread, 1
  br i1 %is_odd, label %first, label %middle
first:
  %at = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %index
  store i32 1, ptr addrspace(1) %at
  br label %middle
middle:
  %is_early = icmp ult i32 %thread, 40
  br i1 %is_early, label %second, label %done
second:
  %again = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %index
  %after = getelementptr inbounds i32, ptr addrspace(1) %again, i32 1
  store i32 2, ptr addrspace(1) %after
  br label %done
done:
  ret void
}
