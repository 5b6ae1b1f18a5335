; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; A loop that tests at its top and runs three times is rotated and unrolled, so its array fits in registers.
; CHECK-LABEL: .func {{.*}}unrolled(
; CHECK-NOT: {{local|bra}}
; CHECK: ret;
define i32 @unrolled(i32 %x) {
entry:
  %array = alloca [3 x i32]
  br label %test
test:
  %i = phi i64 [0, %entry], [%next, %body]
  %more = icmp ult i64 %i, 3
  br i1 %more, label %body, label %done
body:
  %at = getelementptr i32, ptr %array, i64 %i
  store i32 %x, ptr %at
  %next = add i64 %i, 1
  br label %test
done:
  %last = getelementptr i32, ptr %array, i64 2
  %result = load i32, ptr %last
  ret i32 %result
}

; The product leaves the loop. The division stays behind its test, and the hint reaches ptxas.
; CHECK-LABEL: .func hoisted(
; CHECK: mul.lo.s32
; CHECK: .pragma "nounroll";
; CHECK: div.u32
define void @hoisted(ptr %out, i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  %product = mul i32 %a, %b
  store volatile i32 %product, ptr %out
  %safe = icmp ult i32 %i, %b
  br i1 %safe, label %divide, label %latch
divide:
  %quotient = udiv i32 %a, %b
  store volatile i32 %quotient, ptr %out
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

; CHECK-LABEL: .func {{.*}}flattened(
; CHECK-NOT: bra
; CHECK: selp
define i32 @flattened(i1 %c, i32 %x) {
entry:
  br i1 %c, label %side, label %join
side:
  %y = xor i32 %x, 5
  br label %join
join:
  %z = phi i32 [%x, %entry], [%y, %side]
  ret i32 %z
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}

; A counter that steps in the header is still one counter after rotation, so the rounds are known.
; CHECK-LABEL: .func {{.*}}steps_early(
; CHECK-NOT: bra
; CHECK: ret;
define void @steps_early(ptr %p) {
entry:
  br label %test
test:
  %i = phi i32 [0, %entry], [%next, %body]
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, 3
  br i1 %more, label %body, label %done
body:
  store volatile i32 %i, ptr %p
  br label %test
done:
  ret void
}
