; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/../traps/launch.json --find-broken-pass
; The outer header only jumps on, but it is what makes lanes wait for each other before the ballot.

define amdgpu_kernel void @test(ptr addrspace(1) %p, i32 %m, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %k = and i32 %t, 3
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
  br label %outer
outer:
  %acc = phi i32 [0, %entry], [%acc1, %after]
  br label %inner
inner:
  %j = phi i32 [0, %outer], [%j1, %deep]
  %a = phi i32 [%acc, %outer], [%a1, %deep]
  %a1 = add i32 %a, 0
  %c = icmp ult i32 %j, %k
  store volatile i32 %j, ptr addrspace(1) %q
  br i1 %c, label %next, label %after
next:
  br label %deep
deep:
  %z = phi i32 [0, %next], [%z1, %deep]
  store volatile i32 %z, ptr addrspace(1) %q
  %z1 = add i32 %z, 1
  %zc = icmp ult i32 %z1, %n
  %j1 = add i32 %j, 1
  br i1 %zc, label %deep, label %inner
after:
  %b = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %pc = call i64 @llvm.ctpop.i64(i64 %b)
  %pc32 = trunc i64 %pc to i32
  %s = shl i32 %a1, 8
  %acc1 = add i32 %s, %pc32
  %d = icmp ult i32 %acc1, 65536
  br i1 %d, label %outer, label %done
done:
  store i32 %acc1, ptr addrspace(1) %q
  ret void
}
