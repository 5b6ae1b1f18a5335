; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-label.ll:4:3: error: cannot assemble `s_branch again` for gfx942
define amdgpu_kernel void @jumps() {
  call void asm sideeffect "s_branch again", ""()
  ret void
}
