; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Many close cases jump through a table. A 64-bit flag whose low half matches a case must still take the default.

; CHECK: .branchtargets
; CHECK-NEXT: brx.idx
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %wide = zext i32 %thread to i64
  %low = and i64 %wide, 31
  %high = lshr i64 %wide, 5
  %raised = shl i64 %high, 32
  %flag = or i64 %raised, %low
  switch i64 %flag, label %join [
    i64 12, label %a
    i64 13, label %a
    i64 14, label %b
    i64 16, label %c
    i64 17, label %b
    i64 19, label %d
    i64 22, label %a
  ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
d:
  store volatile i32 9, ptr addrspace(1) %own
  ret void
join:
  %result = phi i32 [ %thread, %entry ], [ 100, %a ], [ 200, %b ], [ %minus_one, %c ]
  store i32 %result, ptr addrspace(1) %own
  ret void
}
