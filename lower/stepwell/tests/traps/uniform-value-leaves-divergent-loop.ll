; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; The counter is uniform inside the loop, but each lane takes out the value that it last saw.

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  br label %loop
loop:
  %count = phi i32 [ %one, %entry ], [ %next, %loop ]
  %next = mul i32 %count, 3
  %is_large = icmp ugt i32 %next, 20
  %repeats = icmp ult i32 %next, %thread
  br i1 %repeats, label %loop, label %exit
exit:
  %result = select i1 %is_large, i32 %next, i32 %count
  store i32 %result, ptr addrspace(1) %own
  ret void
}
