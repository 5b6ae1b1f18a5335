; RUN: not stepwell-llc %s -mcpu=gfx942 -o %t 2>&1 | FileCheck %s
; CHECK: refused-frexp.ll:{{[0-9]+:[0-9]+}}: error: `{{.*}}frexp.exp{{.*}}` of `i32` is not supported
define i32 @f(half %a) {
  %r = call i32 @llvm.amdgcn.frexp.exp.i32.f16(half %a)
  ret i32 %r
}
