; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Where the default cannot be taken, the last case needs no test.

; CHECK: setp
; CHECK: setp
; CHECK-NOT: {{setp|exit}}
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %third = urem i32 %thread, 3
  %flag = mul i32 %third, 5
  switch i32 %flag, label %never [
    i32 0, label %a
    i32 5, label %b
    i32 10, label %c
  ]
a:
  store volatile i32 1, ptr addrspace(1) %own
  ret void
b:
  store volatile i32 2, ptr addrspace(1) %own
  ret void
c:
  store volatile i32 3, ptr addrspace(1) %own
  ret void
never:
  unreachable
}
