; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; As a factor of `mul.wide.s32`, `1 << 31` is negative.

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %shifted = shl nsw i32 %minus_one, 31
  %wide = sext i32 %shifted to i64
  store i64 %wide, ptr addrspace(1) %data
  ret void
}
