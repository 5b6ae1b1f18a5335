; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-absolute-symbol.ll:{{[0-9]+:[0-9]+}}: error: `!absolute_symbol` is not supported
@lds = addrspace(3) global i32 undef, !absolute_symbol !0
!0 = !{i32 128, i32 129}
