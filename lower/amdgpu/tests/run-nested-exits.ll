; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Exits to every level of a deep nest leave many masks waiting. A skip after each would pass them all on.

; CHECK: v_cmp_{{.*}} 56,
; CHECK-NOT: s_cbranch
; CHECK: v_cmp_{{.*}} 57,
define amdgpu_kernel void @check() {
  %count = alloca i32, addrspace(5)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  store volatile i32 0, ptr addrspace(5) %count
  br label %in0
in0:
  %in0.v = load volatile i32, ptr addrspace(5) %count
  %in0.x = add i32 %in0.v, %item
  %in0.c = icmp eq i32 %in0.x, 0
  br i1 %in0.c, label %out0, label %in1
in1:
  %in1.v = load volatile i32, ptr addrspace(5) %count
  %in1.x = add i32 %in1.v, %item
  %in1.c = icmp eq i32 %in1.x, 1
  br i1 %in1.c, label %out1, label %in2
in2:
  %in2.v = load volatile i32, ptr addrspace(5) %count
  %in2.x = add i32 %in2.v, %item
  %in2.c = icmp eq i32 %in2.x, 2
  br i1 %in2.c, label %out2, label %in3
in3:
  %in3.v = load volatile i32, ptr addrspace(5) %count
  %in3.x = add i32 %in3.v, %item
  %in3.c = icmp eq i32 %in3.x, 3
  br i1 %in3.c, label %out3, label %in4
in4:
  %in4.v = load volatile i32, ptr addrspace(5) %count
  %in4.x = add i32 %in4.v, %item
  %in4.c = icmp eq i32 %in4.x, 4
  br i1 %in4.c, label %out4, label %in5
in5:
  %in5.v = load volatile i32, ptr addrspace(5) %count
  %in5.x = add i32 %in5.v, %item
  %in5.c = icmp eq i32 %in5.x, 5
  br i1 %in5.c, label %out5, label %in6
in6:
  %in6.v = load volatile i32, ptr addrspace(5) %count
  %in6.x = add i32 %in6.v, %item
  %in6.c = icmp eq i32 %in6.x, 6
  br i1 %in6.c, label %out6, label %in7
in7:
  %in7.v = load volatile i32, ptr addrspace(5) %count
  %in7.x = add i32 %in7.v, %item
  %in7.c = icmp eq i32 %in7.x, 7
  br i1 %in7.c, label %out7, label %in8
in8:
  %in8.v = load volatile i32, ptr addrspace(5) %count
  %in8.x = add i32 %in8.v, %item
  %in8.c = icmp eq i32 %in8.x, 8
  br i1 %in8.c, label %out8, label %in9
in9:
  %in9.v = load volatile i32, ptr addrspace(5) %count
  %in9.x = add i32 %in9.v, %item
  %in9.c = icmp eq i32 %in9.x, 9
  br i1 %in9.c, label %out9, label %in10
in10:
  %in10.v = load volatile i32, ptr addrspace(5) %count
  %in10.x = add i32 %in10.v, %item
  %in10.c = icmp eq i32 %in10.x, 10
  br i1 %in10.c, label %out10, label %in11
in11:
  %in11.v = load volatile i32, ptr addrspace(5) %count
  %in11.x = add i32 %in11.v, %item
  %in11.c = icmp eq i32 %in11.x, 11
  br i1 %in11.c, label %out11, label %in12
in12:
  %in12.v = load volatile i32, ptr addrspace(5) %count
  %in12.x = add i32 %in12.v, %item
  %in12.c = icmp eq i32 %in12.x, 12
  br i1 %in12.c, label %out12, label %in13
in13:
  %in13.v = load volatile i32, ptr addrspace(5) %count
  %in13.x = add i32 %in13.v, %item
  %in13.c = icmp eq i32 %in13.x, 13
  br i1 %in13.c, label %out13, label %in14
in14:
  %in14.v = load volatile i32, ptr addrspace(5) %count
  %in14.x = add i32 %in14.v, %item
  %in14.c = icmp eq i32 %in14.x, 14
  br i1 %in14.c, label %out14, label %in15
in15:
  %in15.v = load volatile i32, ptr addrspace(5) %count
  %in15.x = add i32 %in15.v, %item
  %in15.c = icmp eq i32 %in15.x, 15
  br i1 %in15.c, label %out15, label %in16
in16:
  %in16.v = load volatile i32, ptr addrspace(5) %count
  %in16.x = add i32 %in16.v, %item
  %in16.c = icmp eq i32 %in16.x, 16
  br i1 %in16.c, label %out16, label %in17
in17:
  %in17.v = load volatile i32, ptr addrspace(5) %count
  %in17.x = add i32 %in17.v, %item
  %in17.c = icmp eq i32 %in17.x, 17
  br i1 %in17.c, label %out17, label %exit0
exit0:
  %exit0.v = load volatile i32, ptr addrspace(5) %count
  %exit0.x = add i32 %exit0.v, %item
  %exit0.c = icmp eq i32 %exit0.x, 40
  br i1 %exit0.c, label %out0, label %exit1
exit1:
  %exit1.v = load volatile i32, ptr addrspace(5) %count
  %exit1.x = add i32 %exit1.v, %item
  %exit1.c = icmp eq i32 %exit1.x, 41
  br i1 %exit1.c, label %out1, label %exit2
exit2:
  %exit2.v = load volatile i32, ptr addrspace(5) %count
  %exit2.x = add i32 %exit2.v, %item
  %exit2.c = icmp eq i32 %exit2.x, 42
  br i1 %exit2.c, label %out2, label %exit3
exit3:
  %exit3.v = load volatile i32, ptr addrspace(5) %count
  %exit3.x = add i32 %exit3.v, %item
  %exit3.c = icmp eq i32 %exit3.x, 43
  br i1 %exit3.c, label %out3, label %exit4
exit4:
  %exit4.v = load volatile i32, ptr addrspace(5) %count
  %exit4.x = add i32 %exit4.v, %item
  %exit4.c = icmp eq i32 %exit4.x, 44
  br i1 %exit4.c, label %out4, label %exit5
exit5:
  %exit5.v = load volatile i32, ptr addrspace(5) %count
  %exit5.x = add i32 %exit5.v, %item
  %exit5.c = icmp eq i32 %exit5.x, 45
  br i1 %exit5.c, label %out5, label %exit6
exit6:
  %exit6.v = load volatile i32, ptr addrspace(5) %count
  %exit6.x = add i32 %exit6.v, %item
  %exit6.c = icmp eq i32 %exit6.x, 46
  br i1 %exit6.c, label %out6, label %exit7
exit7:
  %exit7.v = load volatile i32, ptr addrspace(5) %count
  %exit7.x = add i32 %exit7.v, %item
  %exit7.c = icmp eq i32 %exit7.x, 47
  br i1 %exit7.c, label %out7, label %exit8
exit8:
  %exit8.v = load volatile i32, ptr addrspace(5) %count
  %exit8.x = add i32 %exit8.v, %item
  %exit8.c = icmp eq i32 %exit8.x, 48
  br i1 %exit8.c, label %out8, label %exit9
exit9:
  %exit9.v = load volatile i32, ptr addrspace(5) %count
  %exit9.x = add i32 %exit9.v, %item
  %exit9.c = icmp eq i32 %exit9.x, 49
  br i1 %exit9.c, label %out9, label %exit10
exit10:
  %exit10.v = load volatile i32, ptr addrspace(5) %count
  %exit10.x = add i32 %exit10.v, %item
  %exit10.c = icmp eq i32 %exit10.x, 50
  br i1 %exit10.c, label %out10, label %exit11
exit11:
  %exit11.v = load volatile i32, ptr addrspace(5) %count
  %exit11.x = add i32 %exit11.v, %item
  %exit11.c = icmp eq i32 %exit11.x, 51
  br i1 %exit11.c, label %out11, label %exit12
exit12:
  %exit12.v = load volatile i32, ptr addrspace(5) %count
  %exit12.x = add i32 %exit12.v, %item
  %exit12.c = icmp eq i32 %exit12.x, 52
  br i1 %exit12.c, label %out12, label %exit13
exit13:
  %exit13.v = load volatile i32, ptr addrspace(5) %count
  %exit13.x = add i32 %exit13.v, %item
  %exit13.c = icmp eq i32 %exit13.x, 53
  br i1 %exit13.c, label %out13, label %exit14
exit14:
  %exit14.v = load volatile i32, ptr addrspace(5) %count
  %exit14.x = add i32 %exit14.v, %item
  %exit14.c = icmp eq i32 %exit14.x, 54
  br i1 %exit14.c, label %out14, label %exit15
exit15:
  %exit15.v = load volatile i32, ptr addrspace(5) %count
  %exit15.x = add i32 %exit15.v, %item
  %exit15.c = icmp eq i32 %exit15.x, 55
  br i1 %exit15.c, label %out15, label %exit16
exit16:
  %exit16.v = load volatile i32, ptr addrspace(5) %count
  %exit16.x = add i32 %exit16.v, %item
  %exit16.c = icmp eq i32 %exit16.x, 56
  br i1 %exit16.c, label %out16, label %exit17
exit17:
  %exit17.v = load volatile i32, ptr addrspace(5) %count
  %exit17.x = add i32 %exit17.v, %item
  %exit17.c = icmp eq i32 %exit17.x, 57
  br i1 %exit17.c, label %out17, label %inner
inner:
  store volatile i32 100, ptr addrspace(5) %count
  br label %out17
out17:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out16
out16:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out15
out15:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out14
out14:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out13
out13:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out12
out12:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out11
out11:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out10
out10:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out9
out9:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out8
out8:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out7
out7:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out6
out6:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out5
out5:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out4
out4:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out3
out3:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out2
out2:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out1
out1:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %out0
out0:
  atomicrmw volatile add ptr addrspace(5) %count, i32 1 monotonic
  br label %last
last:
  %total = load volatile i32, ptr addrspace(5) %count
  %level = urem i32 %item, 40
  %passed = add i32 %level, 1
  %has_level = icmp ult i32 %level, 18
  %is_low = icmp ult i32 %item, 80
  %left = and i1 %has_level, %is_low
  %wanted = select i1 %left, i32 %passed, i32 118
  %ok = icmp eq i32 %total, %wanted
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
