; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Triton passes vectors of 16 bits under the constraint `h`.

; CHECK: st.shared.b16 [
; CHECK: ld.shared.b16 %
define ptx_kernel void @k(ptr addrspace(3) %p, i16 %x) {
  %v = insertelement <1 x i16> poison, i16 %x, i32 0
  call void asm sideeffect "st.shared.b16 [$0], $1;", "l,h"(ptr addrspace(3) %p, <1 x i16> %v)
  %w = call <2 x i8> asm sideeffect "ld.shared.b16 $0, [$1];", "=h,l"(ptr addrspace(3) %p)
  store <2 x i8> %w, ptr addrspace(3) %p
  ret void
}
