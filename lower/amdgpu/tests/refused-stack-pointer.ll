; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-stack-pointer.ll:{{[0-9]+:[0-9]+}}: error: constraint `~{s32}` names `s32`
define void @f() {
  call void asm sideeffect "s_mov_b32 s32, 0", "~{s32}"()
  ret void
}
