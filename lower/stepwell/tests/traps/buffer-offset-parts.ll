; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; The parts of a buffer's offset are unsigned, so a constant cannot be split from a sum whose rest is negative.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 2048, i32 159744)
  %bytes = mul i32 %thread, -4
  %offset = add i32 %bytes, 1024
  %value = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %resource, i32 %offset, i32 0, i32 0)
  store i32 %value, ptr addrspace(1) %own
  ret void
}
