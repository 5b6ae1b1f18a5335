; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; Back-to-back MFMAs on one accumulator need no wait states only if they are the same operation.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %number = uitofp i32 %thread to float
  %half = fptrunc float %number to half
  %halves = insertelement <4 x half> zeroinitializer, half %half, i32 1
  %first = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %halves, <4 x half> %halves, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %second = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %number, float %number, <4 x float> %first, i32 0, i32 0, i32 0)
  %quad = getelementptr inbounds <4 x float>, ptr addrspace(1) %data, i32 %thread
  store <4 x float> %second, ptr addrspace(1) %quad
  ret void
}
