; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s

@counter = internal addrspace(3) global [4 x i64] poison
@slots = internal addrspace(3) global [256 x i64] poison

; One lane adds for all that are active. Each still gets a ticket of its own, as if they had gone in order.
; CHECK-LABEL: tickets:
; CHECK: v_mbcnt_hi_u32_b32
; CHECK: s_and_saveexec_b64
; CHECK: ds_add_rtn_u64
; CHECK: v_readfirstlane_b32
define internal i1 @tickets(i32 %item) noinline {
  %wave = lshr i32 %item, 6
  %uniform = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %wave)
  %at = getelementptr i64, ptr addrspace(3) @counter, i32 %uniform
  store atomic i64 100, ptr addrspace(3) %at monotonic, align 8
  %lane = and i32 %item, 63
  %odd = trunc i32 %lane to i1
  br i1 %odd, label %take, label %join
take:
  %ticket = atomicrmw add ptr addrspace(3) %at, i64 3 monotonic
  %rank = lshr i32 %lane, 1
  %wide = zext i32 %rank to i64
  %earlier = mul i64 %wide, 3
  %want = add i64 %earlier, 100
  %same = icmp eq i64 %ticket, %want
  %old = atomicrmw umin ptr addrspace(3) %at, i32 7 monotonic
  %first = icmp eq i32 %rank, 0
  %want.old = select i1 %first, i32 196, i32 7
  %same.old = icmp eq i32 %old, %want.old
  %both = and i1 %same, %same.old
  br label %join
join:
  %ok = phi i1 [ %both, %take ], [ true, %0 ]
  atomicrmw sub ptr addrspace(3) %at, i32 2 monotonic
  %end = load atomic i32, ptr addrspace(3) %at monotonic, align 4
  %ok.end = icmp eq i32 %end, -121
  %all = and i1 %ok, %ok.end
  ret i1 %all
}

; The hardware drops a 64-bit flat atomic on scratch, so the address is tested first.
; CHECK-LABEL: anywhere:
; CHECK: src_private_base
; CHECK: flat_atomic_add_x2
define internal i1 @anywhere(ptr %p) noinline {
  store i64 5, ptr %p
  %old = atomicrmw add ptr %p, i64 4294967296 monotonic
  %pair = cmpxchg ptr %p, i64 4294967301, i64 9 monotonic monotonic
  %swapped = extractvalue { i64, i1 } %pair, 1
  %narrow = atomicrmw add ptr %p, i32 1 monotonic
  %new = load i64, ptr %p
  %ok.old = icmp eq i64 %old, 5
  %ok.new = icmp eq i64 %new, 10
  %ok.values = and i1 %ok.old, %ok.new
  %ok = and i1 %ok.values, %swapped
  ret i1 %ok
}

; CHECK-LABEL: never_private:
; CHECK-NOT: src_private_base
; CHECK: flat_atomic_add_x2
define void @never_private(ptr %p) {
  atomicrmw add ptr %p, i64 1 monotonic, !noalias.addrspace !0
  ret void
}

define amdgpu_kernel void @check() {
  %own = alloca i64, addrspace(5)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i64, ptr addrspace(3) @slots, i32 %item
  %private = addrspacecast ptr addrspace(5) %own to ptr
  %shared = addrspacecast ptr addrspace(3) %slot to ptr
  %odd = trunc i32 %item to i1
  %p = select i1 %odd, ptr %private, ptr %shared
  %ok.flat = call i1 @anywhere(ptr %p)
  %ok.tickets = call i1 @tickets(i32 %item)
  %ok = and i1 %ok.flat, %ok.tickets
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}

!0 = !{i32 5, i32 6}
