; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; Lanes go back to the outer header from different rounds of the inner loop. The round is uniform in that loop, but
; what they bring to the header is not, so one lane cannot add for all.

@sum = internal addrspace(3) global i32 poison

define amdgpu_kernel void @check() {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %rounds = add i32 %group, 4
  %own = and i32 %item, 3
  store atomic i32 0, ptr addrspace(3) @sum monotonic, align 4
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  br label %outer
outer:
  %brought = phi i32 [ 0, %entry ], [ %round, %inner ]
  %leave.at = phi i32 [ %own, %entry ], [ -1, %inner ]
  atomicrmw add ptr addrspace(3) @sum, i32 %brought monotonic
  br label %inner
inner:
  %round = phi i32 [ 0, %outer ], [ %next, %again ]
  %leaves = icmp eq i32 %round, %leave.at
  br i1 %leaves, label %outer, label %again
again:
  %next = add i32 %round, 1
  %more = icmp ult i32 %next, %rounds
  br i1 %more, label %inner, label %compare
compare:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  %total = load atomic i32, ptr addrspace(3) @sum monotonic, align 4
  %ok = icmp eq i32 %total, 384
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
