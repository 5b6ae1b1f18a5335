; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; The register of a scratch access must not be negative, so `124 - 4 * i` cannot be split at its constant.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %array = alloca [32 x i32], addrspace(5)
  %low = and i32 %thread, 31
  %scaled = mul nsw i32 %low, -4
  %bytes = add nsw i32 %scaled, 124
  %element = getelementptr inbounds i8, ptr addrspace(5) %array, i32 %bytes
  store volatile i32 %thread, ptr addrspace(5) %element
  %value = load volatile i32, ptr addrspace(5) %element
  store i32 %value, ptr addrspace(1) %own
  ret void
}
