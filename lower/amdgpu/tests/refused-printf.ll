; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-printf.ll:{{[0-9]+:[0-9]+}}: error: buffered `printf`
!llvm.printf.fmts = !{!0}
!0 = !{!"1:1:4:%d"}
