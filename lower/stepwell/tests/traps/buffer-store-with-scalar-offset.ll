; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; A wide buffer store needs a wait state before its data is overwritten, even with a register as its scalar offset.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 2048, i32 159744)
  %offset = shl i32 %thread, 4
  %far = shl i32 %one, 10
  %old = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(ptr addrspace(8) %resource, i32 %offset, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> %old, ptr addrspace(8) %resource, i32 %offset, i32 %far, i32 0)
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %new = add <4 x i32> %old, <i32 1, i32 2, i32 3, i32 4>
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> %new, ptr addrspace(8) %resource, i32 %offset, i32 0, i32 0)
  ret void
}
