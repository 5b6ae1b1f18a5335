; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; An array of 32 words stays in registers, although it is indexed at run time, by words and by pairs of them.

; CHECK: .amdhsa_private_segment_fixed_size 0
define amdgpu_kernel void @check() {
  %array = alloca [32 x i32], align 16, addrspace(5)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %index = urem i32 %item, 30
  %at = getelementptr inbounds i32, ptr addrspace(5) %array, i32 %index
  %second = getelementptr inbounds i8, ptr addrspace(5) %at, i32 4
  %third = getelementptr inbounds i8, ptr addrspace(5) %at, i32 8
  %pair = insertelement <2 x i32> <i32 7, i32 poison>, i32 %item, i32 1
  store float 1.0, ptr addrspace(5) %third, align 4
  store <2 x i32> %pair, ptr addrspace(5) %at, align 4
  %first = load i32, ptr addrspace(5) %at, align 4
  %rest = load i64, ptr addrspace(5) %second, align 4
  %wide = zext i32 %item to i64
  %want = or i64 %wide, 4575657221408423936
  %ok.first = icmp eq i32 %first, 7
  %ok.rest = icmp eq i64 %rest, %want
  %ok = and i1 %ok.first, %ok.rest
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
