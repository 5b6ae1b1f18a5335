; RUN: not stepwell-llc %s -mcpu=sm_90 -verify-each -o - 2>&1 | FileCheck %s
; Only numbers can be repacked for an op that keeps its own types.

; CHECK: is not supported here
define <1 x ptr> @f(<1 x ptr> %x) {
  %y = call <1 x ptr> @llvm.nvvm.fma.rn.f16x2(<1 x ptr> %x, <1 x ptr> %x, <1 x ptr> %x)
  ret <1 x ptr> %y
}
