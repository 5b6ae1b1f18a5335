; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; The constant in `[reg+imm]` must fit 32 signed bits, although addresses have 64.

; CHECK: st.global.b32 [{{%rd[0-9]+}}], 7;

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %wide = sext i32 %minus_one to i64
  %far = shl i64 %wide, 32
  %below = getelementptr i8, ptr addrspace(1) %own, i64 %far
  %back = getelementptr i8, ptr addrspace(1) %below, i64 4294967296
  store i32 7, ptr addrspace(1) %back
  ret void
}
