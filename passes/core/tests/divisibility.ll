; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; 5 times 0xCCCCCCCD is 1, and 2^32 / 10 is 429496729.

; CHECK: mul.lo.s32 {{.*}}, -858993459;
; CHECK-NEXT: shf.r.wrap.b32 {{.*}}, 1;
; CHECK-NEXT: setp.lt.u32 {{.*}}, 429496730;
define i1 @by_ten(i32 %x) {
  %remainder = urem i32 %x, 10
  %divides = icmp eq i32 %remainder, 0
  ret i1 %divides
}
