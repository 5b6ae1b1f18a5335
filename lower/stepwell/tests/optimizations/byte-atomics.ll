; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Bitwise atomics on a byte need no loop. An add's carry, and a subtraction's borrow, stay out of the next byte.

; CHECK: atom{{.*}}.and.b32
; CHECK: atom{{.*}}.xor.b32
; CHECK: atom{{.*}}.cas.b32
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %byte = getelementptr i8, ptr addrspace(1) %data, i32 %thread
  %a = atomicrmw and ptr addrspace(1) %byte, i8 -91 monotonic
  %b = atomicrmw xor ptr addrspace(1) %byte, i8 -16 monotonic
  %c = atomicrmw add ptr addrspace(1) %byte, i8 -3 monotonic
  %d = atomicrmw sub ptr addrspace(1) %byte, i8 -2 monotonic
  %ab = add i8 %a, %b
  %cd = mul i8 %c, %d
  %result = xor i8 %ab, %cd
  %out = getelementptr i8, ptr addrspace(1) %byte, i32 256
  store i8 %result, ptr addrspace(1) %out
  ret void
}
