; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Behind the test the index needs no clamp and the division no rounding. After the join both are needed again.

; CHECK-NOT: {{min|shr.u32}}
; CHECK: shr.s32
; CHECK-NOT: min
; CHECK: st.volatile
; CHECK: min.s32
; CHECK: st.volatile
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %x = mul i32 %thread, %minus_one
  %is_small = icmp slt i32 %x, -20
  %low = and i32 %x, 3
  %is_whole = icmp eq i32 %low, 0
  %both = and i1 %is_small, %is_whole
  br i1 %both, label %inside, label %join
inside:
  %clamped = call i32 @llvm.smin.i32(i32 %x, i32 -10)
  %quarter = sdiv i32 %clamped, 4
  store volatile i32 %quarter, ptr addrspace(1) %own
  br label %join
join:
  %clamped_again = call i32 @llvm.smin.i32(i32 %x, i32 -10)
  %quarter_again = sdiv i32 %clamped_again, 4
  %out = getelementptr i32, ptr addrspace(1) %own, i32 64
  store volatile i32 %quarter_again, ptr addrspace(1) %out
  ret void
}
