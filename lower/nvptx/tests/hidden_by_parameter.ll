; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; Hosts look the variable up by its name, and its address would silently be the parameter's.

@k_param_0 = addrspace(1) global i32 1

; CHECK: hidden_by_parameter.ll:7:1: error: in PTX a parameter of this function would hide `k_param_0`
define ptx_kernel void @k(ptr addrspace(1) %out) {
  store ptr addrspace(1) @k_param_0, ptr addrspace(1) %out
  ret void
}
