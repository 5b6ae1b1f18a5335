; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Once unrolled, `a[i] += a[i - 1]` has one address and loads each element once.

; CHECK: add.s32
; CHECK: st.global.b32 {{.*}}[[ROW:%rd[0-9]+]]
; CHECK-NEXT: ld.global.b32 {{.*}}[[ROW]]+4]
; CHECK-NEXT: add.s32
; CHECK-NEXT: st.global.b32 {{.*}}[[ROW]]+4]
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_first = icmp eq i32 %thread, 0
  %row = sext i32 %minus_one to i64
  %count = add i32 %one, 42
  %bound = sext i32 %count to i64
  br i1 %is_first, label %loop, label %done
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %index = add i64 %row, %i
  %before = add i64 %index, -1
  %from = getelementptr i32, ptr addrspace(1) %data, i64 %before
  %to = getelementptr i32, ptr addrspace(1) %data, i64 %index
  %sum = load i32, ptr addrspace(1) %from
  %value = load i32, ptr addrspace(1) %to
  %total = add i32 %sum, %value
  store i32 %total, ptr addrspace(1) %to
  %next = add i64 %i, 1
  %goes_on = icmp slt i64 %next, %bound
  br i1 %goes_on, label %loop, label %done
done:
  ret void
}
