; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The runtime launches these itself, when it loads and unloads the code object.

; CHECK: .kind: !str "init"
define amdgpu_kernel void @first() "device-init" {
  ret void
}

; CHECK: .kind: !str "fini"
define amdgpu_kernel void @last() "device-fini" {
  ret void
}
