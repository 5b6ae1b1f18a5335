; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -O0 -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o %t.s
; RUN: stepwell-llc %s -mcpu=gfx942 -stop-after=amdgpu-insert-masks -o %t.mlir
; RUN: stepwell-llc %t.mlir -mcpu=gfx942 -start-after=amdgpu-insert-masks -o %t.resumed.s && diff %t.s %t.resumed.s
; Lanes call different functions, one recursive and one with a cycle that has two entries. Both count to n.

define internal i32 @recursive(i32 %n) noinline {
  %none = icmp eq i32 %n, 0
  br i1 %none, label %stop, label %deeper
stop:
  ret i32 0
deeper:
  %less = sub i32 %n, 1
  %below = call i32 @recursive(i32 %less)
  %mixed = xor i32 %below, %less
  %count = add i32 %mixed, %n
  ret i32 %count
}

define internal i32 @irreducible(i32 %n) noinline {
entry:
  %odd = trunc i32 %n to i1
  br i1 %odd, label %first, label %second
first:
  %a = phi i32 [ 0, %entry ], [ %b.next, %step ]
  %a.next = add i32 %a, 1
  br label %second
second:
  %b = phi i32 [ 0, %entry ], [ %a.next, %first ]
  %reached = icmp uge i32 %b, %n
  br i1 %reached, label %done, label %step
step:
  %b.next = add i32 %b, 1
  br label %first
done:
  ret i32 %b
}

define amdgpu_kernel void @check() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %n = urem i32 %id, 11
  %bit = and i32 %id, 4
  %which = icmp eq i32 %bit, 0
  %callee = select i1 %which, ptr @recursive, ptr @irreducible
  %count = call i32 %callee(i32 %n)
  %ok = icmp eq i32 %count, %n
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
