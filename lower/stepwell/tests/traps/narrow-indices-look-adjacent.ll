; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; Scaled in their own eight bits, these indices would be 0 and 4 bytes apart. They are 256 and 260.

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %low = trunc i32 %thread to i8
  %index = and i8 %low, 31
  %same = add nuw i8 %index, 64
  %next = add nuw i8 %index, 65
  %wide_index = zext i8 %index to i64
  %wide_same = zext i8 %same to i64
  %wide_next = zext i8 %next to i64
  %first = getelementptr inbounds i32, ptr addrspace(1) %data, i64 %wide_index
  %second = getelementptr inbounds i32, ptr addrspace(1) %data, i64 %wide_same
  %third = getelementptr inbounds i32, ptr addrspace(1) %data, i64 %wide_next
  %a = load i32, ptr addrspace(1) %first
  %b = load i32, ptr addrspace(1) %second
  %c = load i32, ptr addrspace(1) %third
  %difference = sub i32 %a, %b
  %result = xor i32 %difference, %c
  store i32 %result, ptr addrspace(1) %own
  ret void
}
