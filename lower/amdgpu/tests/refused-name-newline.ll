; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t
; CHECK: error: `a\nb` cannot be the name of a symbol in assembly
@"a\0Ab" = addrspace(1) global i32 1
