; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; A long copy stays a loop, with four loads before their stores. It may overlap either way, by less than one round.

; CHECK: "nounroll"
; CHECK: ld.global.u8
; CHECK-NEXT: ld.global.u8
; CHECK-NEXT: ld.global.u8
; CHECK-NEXT: ld.global.u8
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is_first = icmp eq i32 %thread, 0
  br i1 %is_first, label %move, label %done
move:
  %above = getelementptr i8, ptr addrspace(1) %data, i32 %one
  %below = getelementptr i8, ptr addrspace(1) %data, i32 %minus_one
  %length = add i32 %one, 102
  call void @llvm.memmove.p1.p1.i32(ptr addrspace(1) %below, ptr addrspace(1) %data, i32 301, i1 false)
  call void @llvm.memmove.p1.p1.i32(ptr addrspace(1) %above, ptr addrspace(1) %below, i32 %length, i1 false)
  br label %done
done:
  ret void
}
