; RUN: not stepwell-llc %s -mcpu=gfx942 -verify-each -o %t 2>&1 | FileCheck %s
; CHECK: :4:3: error: `{{.*}}buffer.load.format{{.*}}is not supported
define float @f(<7 x i32> %resource, i32 %index) {
  %r = call float @llvm.amdgcn.struct.buffer.load.format.f32(<7 x i32> %resource, i32 %index, i32 0, i32 0, i32 0)
  ret float %r
}
