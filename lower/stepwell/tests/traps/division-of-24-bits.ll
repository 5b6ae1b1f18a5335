; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; Division through `v_rcp_f32` is exact only up to 22 unsigned bits. These dividends are just below a multiple of the divisor.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %divisor = add nuw nsw i32 %thread, 3
  %count = udiv i32 16777215, %divisor
  %multiple = mul i32 %count, %divisor
  %below = add i32 %multiple, %minus_one
  %dividend = and i32 %below, 16777215
  %quotient = udiv i32 %dividend, %divisor
  store i32 %quotient, ptr addrspace(1) %own
  ret void
}
