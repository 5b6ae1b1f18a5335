// RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s --check-prefix=PTX
// RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s --check-prefix=AMD
// Code that is compiled elsewhere counts on the slot's alignment and on the symbol's visibility.

// PTX: .param .align 16 .b8 f_param_0[8]
// AMD: .hidden f
llvm.func hidden @f(%pair: !llvm.struct<(i32, i32)> {llvm.alignstack = 16 : i64}) {
  llvm.return
}
