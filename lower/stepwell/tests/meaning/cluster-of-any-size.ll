; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s --implicit-check-not=.reqnctapercluster
; `__cluster_dims__()` asks for a cluster, and leaves its size to the launch.

; CHECK: .explicitcluster
; CHECK-NEXT: .maxclusterrank 4
define ptx_kernel void @any() "nvvm.cluster_dim"="0,0,0" "nvvm.maxclusterrank"="4" {
  ret void
}
