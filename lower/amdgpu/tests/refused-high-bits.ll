; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-high-bits.ll:{{[0-9]+:[0-9]+}}: error: `amdgpu-32bit-address-high-bits` other than zero
define amdgpu_kernel void @f() "amdgpu-32bit-address-high-bits"="0xffff8000" {
  ret void
}
