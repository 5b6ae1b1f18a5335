; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-packed-constant.ll:{{[0-9]+:[0-9]+}}: error: cannot assemble `v_pk_mul_f16 v0, v0, 0x64000000`
define void @f() {
  call void asm sideeffect "v_pk_mul_f16 v0, v0, 0x64000000", "~{v0}"()
  ret void
}
