; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass
; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/launch.json --find-broken-pass -O0
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Outside a kernel, a `byval` argument that is indexed or written has a local address, and `cvta.param` is invalid.

; CHECK-NOT: cvta.param
; CHECK: only_read_param_0+4]
; CHECK-NOT: cvta.param
; CHECK: ld.local
; CHECK-NOT: cvta.param
; CHECK: ret;
; CHECK-NOT: cvta.param

define i32 @only_read(ptr byval([2 x i32]) align 4 %pair, i32 %index) noinline {
  %element = getelementptr inbounds i32, ptr %pair, i32 %index
  %value = load i32, ptr %element
  ret i32 %value
}

define i32 @pick(ptr byval([2 x i32]) %pair, i32 %index) noinline {
  store i32 100, ptr %pair
  %element = getelementptr inbounds i32, ptr %pair, i32 %index
  %value = load i32, ptr %element
  ret i32 %value
}

define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %pair = alloca [2 x i32]
  store [2 x i32] [i32 5, i32 9], ptr %pair
  %index = and i32 %thread, 1
  %picked = call i32 @pick(ptr byval([2 x i32]) %pair, i32 %index)
  %kept = load i32, ptr %pair
  %result = add i32 %picked, %kept
  store i32 %result, ptr addrspace(1) %own
  ret void
}
