; RUN: not stepwell-llc %s -mcpu=sm_90 -o %t 2>&1 | FileCheck %s
; It changes what the size of the grid means, so it cannot be dropped.

; CHECK: error: the function attribute `nvvm.blocksareclusters` is not supported
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k() "nvvm.blocksareclusters" "nvvm.reqntid"="32,1,1" "nvvm.cluster_dim"="2,1,1" { ret void }
