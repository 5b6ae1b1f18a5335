; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Every spelling of a number that LLVM 15 to 23 write, seen as the bytes of an initial value.

; CHECK: double_hex[4] = {0, 0, 192, 63};
@double_hex = addrspace(1) global float 0x3FF8000000000000
; CHECK: own_width[4] = {59, 170, 184, 63};
@own_width = addrspace(1) global float f0x3FB8AA3B
; CHECK: infinite[4] = {0, 0, 128, 255};
@infinite = addrspace(1) global float -inf
; CHECK: signalling[4] = {0, 0, 160, 127};
@signalling = addrspace(1) global float 0x7FF4000000000000
; CHECK: halves[4] = {0, 60, 102, 46};
@halves = addrspace(1) global [2 x half] [half 0xH3C00, half 1.000000e-01]
; CHECK: signed_hex[2] = {240, 255};
@signed_hex = addrspace(1) global i16 s0xf0
; CHECK: wide[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1};
@wide = addrspace(1) global i128 18446744073709551616
; CHECK: padded[8] = {1, 0, 0, 0, 2};
@padded = addrspace(1) global { i8, i32 } { i8 1, i32 2 }
; CHECK: bits[1] = {5};
@bits = addrspace(1) global <4 x i1> <i1 true, i1 false, i1 true, i1 false>
; CHECK: text[3] = {97, 10};
@text = addrspace(1) global [3 x i8] c"a\0A\00"
; CHECK: pointer[8] = {0xFF(generic(padded)+4),
@pointer = addrspace(1) global ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @padded to ptr), i64 4)
