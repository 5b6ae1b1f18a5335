; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t
; CHECK: error: `a\"b` cannot be the name of a symbol in assembly
define amdgpu_kernel void @"a\22b"() {
  ret void
}
