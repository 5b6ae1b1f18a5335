; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; Of each of these 64 rounds, only a load and an add are left once the counter is a constant.
; CHECK-LABEL: .func {{.*}}folds(
; CHECK-NOT: bra
; CHECK: +16128]
; CHECK: ret;
define i32 @folds(ptr addrspace(1) %data) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %row = mul nsw i32 %i, 61
  %column = mul nsw i32 %i, 3
  %index = add nsw i32 %row, %column
  %wide = sext i32 %index to i64
  %at = getelementptr i32, ptr addrspace(1) %data, i64 %wide
  %value = load i32, ptr addrspace(1) %at
  %total = add i32 %sum, %value
  %next = add nsw i32 %i, 1
  %goes_on = icmp slt i32 %next, 64
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %total
}

; Here the data decide the index, so unrolling would not put the array in registers.
; CHECK-LABEL: .func {{.*}}stays(
; CHECK: bra
define i32 @stays(i32 %seed) {
entry:
  %array = alloca [8 x i32]
  store [8 x i32] zeroinitializer, ptr %array
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ %seed, %entry ], [ %mixed, %loop ]
  %index = lshr i32 %hash, 29
  %at = getelementptr i32, ptr %array, i32 %index
  %value = load i32, ptr %at
  store i32 %hash, ptr %at
  %scaled = mul i32 %hash, 31
  %mixed = xor i32 %scaled, %value
  %next = add nsw i32 %i, 1
  %goes_on = icmp slt i32 %next, 64
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %mixed
}
