; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; An outer loop whose header is empty joins the inner one, so that lanes on either latch meet in the next round.

; CHECK: [[HEADER:.L[0-9]+]]:
; CHECK: bra{{.*}} [[HEADER]];
; CHECK: bra{{.*}} [[HEADER]];
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  br label %outer
outer:
  %low = phi i32 [ 0, %entry ], [ %above, %raise ]
  %first_high = phi i32 [ 64, %entry ], [ %high, %raise ]
  br label %inner
inner:
  %high = phi i32 [ %first_high, %outer ], [ %middle, %lower ]
  %sum = add i32 %low, %high
  %middle = lshr i32 %sum, 1
  %is_below = icmp ult i32 %middle, %thread
  br i1 %is_below, label %raise, label %lower
raise:
  %above = add i32 %middle, 1
  store volatile i32 %above, ptr addrspace(1) %own
  %has_upper = icmp ult i32 %above, %high
  br i1 %has_upper, label %outer, label %done
lower:
  store volatile i32 %middle, ptr addrspace(1) %own
  %has_lower = icmp ult i32 %low, %middle
  br i1 %has_lower, label %inner, label %done
done:
  %result = mul i32 %low, %first_high
  store volatile i32 %result, ptr addrspace(1) %own
  ret void
}
