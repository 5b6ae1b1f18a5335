; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; After the join, the wide store's data is overwritten too soon on the shorter of the two paths.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %quad = getelementptr inbounds <4 x i32>, ptr addrspace(1) %data, i32 %thread
  %old = load <4 x i32>, ptr addrspace(1) %quad
  %is_odd = trunc i32 %thread to i1
  br i1 %is_odd, label %odd, label %join
odd:
  store volatile <4 x i32> %old, ptr addrspace(1) %quad
  br label %join
join:
  %new = add <4 x i32> %old, <i32 1, i32 2, i32 3, i32 4>
  %other = getelementptr inbounds i8, ptr addrspace(1) %quad, i64 1024
  store volatile <4 x i32> %new, ptr addrspace(1) %other
  ret void
}
