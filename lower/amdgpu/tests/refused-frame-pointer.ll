; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-frame-pointer.ll:{{[0-9]+:[0-9]+}}: error: constraint `~{s33}` names `s33`
define void @f(ptr %callee) {
  call void asm sideeffect "s_mov_b32 s33, 0", "~{s33}"()
  call void %callee()
  ret void
}
