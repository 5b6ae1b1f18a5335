; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic
; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/launch.json --find-broken-pass --pedantic -O0
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; More values are live than there are registers. A spill or a reload under the narrowed `exec` would lose lanes.

; CHECK: scratch_store

define amdgpu_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %first = getelementptr inbounds i8, ptr addrspace(1) %own, i64 -2048
  %live = load volatile <160 x i32>, ptr addrspace(1) %first, align 4
  %is_odd = trunc i32 %thread to i1
  br i1 %is_odd, label %odd, label %join
odd:
  %more = load volatile <160 x i32>, ptr addrspace(1) %first, align 4
  %products = mul <160 x i32> %more, %live
  %sum = call i32 @llvm.vector.reduce.add.v160i32(<160 x i32> %products)
  br label %join
join:
  %factor = phi i32 [ %sum, %odd ], [ %one, %entry ]
  %lane = insertelement <160 x i32> poison, i32 %factor, i32 0
  %factors = shufflevector <160 x i32> %lane, <160 x i32> poison, <160 x i32> zeroinitializer
  %scaled = mul <160 x i32> %live, %factors
  %result = call i32 @llvm.vector.reduce.xor.v160i32(<160 x i32> %scaled)
  store i32 %result, ptr addrspace(1) %own
  ret void
}
