; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; A flat access picks its aperture before it adds its offset, so `f[1 - i]` must not become `(f - i)` and 4.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %slot = alloca [2 x i32], addrspace(5)
  %private = addrspacecast ptr addrspace(5) %slot to ptr
  %global = addrspacecast ptr addrspace(1) %own to ptr
  %is_odd = trunc i32 %thread to i1
  %f = select i1 %is_odd, ptr %private, ptr %global
  %index = sub nsw i32 1, %one
  %element = getelementptr inbounds i32, ptr %f, i32 %index
  store volatile i32 %thread, ptr %element
  %value = load volatile i32, ptr %f
  store i32 %value, ptr addrspace(1) %own
  ret void
}
