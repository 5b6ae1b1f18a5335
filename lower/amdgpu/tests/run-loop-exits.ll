; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; A loop with many exits has no mask for each. The tickets must outlast calls.

; CHECK-LABEL: leave:
; CHECK: v_cmp_eq_u32_e32 vcc, {{[0-9]+}}, v40
; CHECK-NEXT: s_mov_b64 exec, vcc
define i32 @next(i32 %x) noinline {
  call void asm sideeffect "v_mov_b64 v[2:3], 0\0Av_mov_b64 v[4:5], 0", "~{v[2:5]}"()
  %y = add i32 %x, -40
  ret i32 %y
}

define i32 @leave(i32 %start) noinline {
entry:
  br label %loop
loop:
  %x = phi i32 [ %start, %entry ], [ %less, %again ]
  %x0 = xor i32 %x, 0
  %c0 = icmp ult i32 %x0, 2
  br i1 %c0, label %exit0, label %test1
test1:
  %x1 = xor i32 %x, 2
  %c1 = icmp ult i32 %x1, 2
  br i1 %c1, label %exit1, label %test2
test2:
  %x2 = xor i32 %x, 4
  %c2 = icmp ult i32 %x2, 2
  br i1 %c2, label %exit2, label %test3
test3:
  %x3 = xor i32 %x, 6
  %c3 = icmp ult i32 %x3, 2
  br i1 %c3, label %exit3, label %test4
test4:
  %x4 = xor i32 %x, 8
  %c4 = icmp ult i32 %x4, 2
  br i1 %c4, label %exit4, label %test5
test5:
  %x5 = xor i32 %x, 10
  %c5 = icmp ult i32 %x5, 2
  br i1 %c5, label %exit5, label %test6
test6:
  %x6 = xor i32 %x, 12
  %c6 = icmp ult i32 %x6, 2
  br i1 %c6, label %exit6, label %test7
test7:
  %x7 = xor i32 %x, 14
  %c7 = icmp ult i32 %x7, 2
  br i1 %c7, label %exit7, label %test8
test8:
  %x8 = xor i32 %x, 16
  %c8 = icmp ult i32 %x8, 2
  br i1 %c8, label %exit8, label %test9
test9:
  %x9 = xor i32 %x, 18
  %c9 = icmp ult i32 %x9, 2
  br i1 %c9, label %exit9, label %test10
test10:
  %x10 = xor i32 %x, 20
  %c10 = icmp ult i32 %x10, 2
  br i1 %c10, label %exit10, label %test11
test11:
  %x11 = xor i32 %x, 22
  %c11 = icmp ult i32 %x11, 2
  br i1 %c11, label %exit11, label %test12
test12:
  %x12 = xor i32 %x, 24
  %c12 = icmp ult i32 %x12, 2
  br i1 %c12, label %exit12, label %test13
test13:
  %x13 = xor i32 %x, 26
  %c13 = icmp ult i32 %x13, 2
  br i1 %c13, label %exit13, label %test14
test14:
  %x14 = xor i32 %x, 28
  %c14 = icmp ult i32 %x14, 2
  br i1 %c14, label %exit14, label %test15
test15:
  %x15 = xor i32 %x, 30
  %c15 = icmp ult i32 %x15, 2
  br i1 %c15, label %exit15, label %test16
test16:
  %x16 = xor i32 %x, 32
  %c16 = icmp ult i32 %x16, 2
  br i1 %c16, label %exit16, label %test17
test17:
  %x17 = xor i32 %x, 34
  %c17 = icmp ult i32 %x17, 2
  br i1 %c17, label %exit17, label %test18
test18:
  %x18 = xor i32 %x, 36
  %c18 = icmp ult i32 %x18, 2
  br i1 %c18, label %exit18, label %test19
test19:
  %x19 = xor i32 %x, 38
  %c19 = icmp ult i32 %x19, 2
  br i1 %c19, label %exit19, label %again
again:
  %less = call i32 @next(i32 %x)
  br label %loop
exit0:
  %r0 = call i32 @next(i32 40)
  ret i32 %r0
exit1:
  %r1 = call i32 @next(i32 41)
  ret i32 %r1
exit2:
  %r2 = call i32 @next(i32 42)
  ret i32 %r2
exit3:
  %r3 = call i32 @next(i32 43)
  ret i32 %r3
exit4:
  %r4 = call i32 @next(i32 44)
  ret i32 %r4
exit5:
  %r5 = call i32 @next(i32 45)
  ret i32 %r5
exit6:
  %r6 = call i32 @next(i32 46)
  ret i32 %r6
exit7:
  %r7 = call i32 @next(i32 47)
  ret i32 %r7
exit8:
  %r8 = call i32 @next(i32 48)
  ret i32 %r8
exit9:
  %r9 = call i32 @next(i32 49)
  ret i32 %r9
exit10:
  %r10 = call i32 @next(i32 50)
  ret i32 %r10
exit11:
  %r11 = call i32 @next(i32 51)
  ret i32 %r11
exit12:
  %r12 = call i32 @next(i32 52)
  ret i32 %r12
exit13:
  %r13 = call i32 @next(i32 53)
  ret i32 %r13
exit14:
  %r14 = call i32 @next(i32 54)
  ret i32 %r14
exit15:
  %r15 = call i32 @next(i32 55)
  ret i32 %r15
exit16:
  %r16 = call i32 @next(i32 56)
  ret i32 %r16
exit17:
  %r17 = call i32 @next(i32 57)
  ret i32 %r17
exit18:
  %r18 = call i32 @next(i32 58)
  ret i32 %r18
exit19:
  %r19 = call i32 @next(i32 59)
  ret i32 %r19
}

define amdgpu_kernel void @check() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %rest = urem i32 %item, 20
  %start = shl i32 %item, 1
  %exit = call i32 @leave(i32 %start)
  %ok = icmp eq i32 %exit, %rest
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
