; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; The lane offset beside a scalar base is unsigned: neither a negative index nor half of a wrapping add fits it.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %bytes = mul nsw i32 %thread, -4
  %signed = getelementptr inbounds i8, ptr addrspace(1) %data, i32 %bytes
  %first = load i32, ptr addrspace(1) %signed
  %wrapping = add i32 %bytes, 1024
  %unsigned = zext i32 %wrapping to i64
  %above = getelementptr inbounds i8, ptr addrspace(1) %data, i64 %unsigned
  store i32 %first, ptr addrspace(1) %above
  ret void
}
