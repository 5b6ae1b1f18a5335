; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t
; CHECK: error: `.LBB0_0` cannot be the name of a symbol in assembly
@.LBB0_0 = internal addrspace(1) global i32 1
@user = addrspace(1) global ptr addrspace(1) @.LBB0_0
