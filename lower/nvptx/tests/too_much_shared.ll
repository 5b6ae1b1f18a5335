; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; CHECK: error: this kernel has 50000 bytes of static shared memory, but sm_90 allows 49152
@tile = internal addrspace(3) global [50000 x i8] undef

define ptx_kernel void @fill() {
  store volatile i8 1, ptr addrspace(3) @tile
  ret void
}
