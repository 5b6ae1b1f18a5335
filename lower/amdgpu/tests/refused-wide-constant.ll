; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-wide-constant.ll:{{[0-9]+:[0-9]+}}: error: cannot assemble `v_mov_b32 v0, 0x100000001`
define void @f() {
  call void asm sideeffect "v_mov_b32 v0, 0x100000001", "~{v0}"()
  ret void
}
