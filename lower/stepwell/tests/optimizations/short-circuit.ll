; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Where the first half of `a && b` fails, the edge goes past the test of the whole.

; CHECK-NOT: mov.pred
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %is_odd = trunc i32 %thread to i1
  br i1 %is_odd, label %second, label %test
second:
  %value = load i32, ptr addrspace(1) %own
  %is_large = icmp ugt i32 %value, %thread
  br label %test
test:
  %both = phi i1 [ false, %entry ], [ %is_large, %second ]
  br i1 %both, label %write, label %done
write:
  store i32 7, ptr addrspace(1) %own
  br label %done
done:
  ret void
}
