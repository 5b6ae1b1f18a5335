; RUN: stepwell-run %s -mcpu=gfx942 --launch %S/../traps/launch.json --find-broken-pass
; Lanes leave the inner loop at different times, and wait for each other before the ballot. One loop in place of the two
; would let them vote in groups.

define amdgpu_kernel void @test(ptr addrspace(1) %p, i32 %m, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %k = and i32 %t, 3
  %r = add i32 %n, 2
  br label %outer
outer:
  %i = phi i32 [0, %entry], [%i1, %after]
  %acc = phi i32 [0, %entry], [%acc1, %after]
  br label %inner
inner:
  %j = phi i32 [0, %outer], [%j1, %inner]
  %j1 = add i32 %j, 1
  %c = icmp ult i32 %j, %k
  br i1 %c, label %inner, label %after
after:
  %b = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %pc = call i64 @llvm.ctpop.i64(i64 %b)
  %pc32 = trunc i64 %pc to i32
  %acc1 = add i32 %acc, %pc32
  %i1 = add i32 %i, 1
  %d = icmp ult i32 %i1, %r
  br i1 %d, label %outer, label %done
done:
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
  store i32 %acc1, ptr addrspace(1) %q
  ret void
}
