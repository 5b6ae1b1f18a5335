; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Lanes that wait at many blocks below one dominator hold tickets, so no masks are joined.

; CHECK-NOT: s_or_b64
; CHECK: s_endpgm
define amdgpu_kernel void @check() {
  %count = alloca i32, addrspace(5)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %eighth = lshr i32 %item, 3
  store volatile i32 %eighth, ptr addrspace(5) %count
  br label %test0
test0:
  %v0 = load volatile i32, ptr addrspace(5) %count
  %c0 = icmp eq i32 %v0, 0
  br i1 %c0, label %exit0, label %test1
test1:
  %v1 = load volatile i32, ptr addrspace(5) %count
  %c1 = icmp eq i32 %v1, 1
  br i1 %c1, label %exit1, label %test2
test2:
  %v2 = load volatile i32, ptr addrspace(5) %count
  %c2 = icmp eq i32 %v2, 2
  br i1 %c2, label %exit2, label %test3
test3:
  %v3 = load volatile i32, ptr addrspace(5) %count
  %c3 = icmp eq i32 %v3, 3
  br i1 %c3, label %exit3, label %test4
test4:
  %v4 = load volatile i32, ptr addrspace(5) %count
  %c4 = icmp eq i32 %v4, 4
  br i1 %c4, label %exit4, label %test5
test5:
  %v5 = load volatile i32, ptr addrspace(5) %count
  %c5 = icmp eq i32 %v5, 5
  br i1 %c5, label %exit5, label %test6
test6:
  %v6 = load volatile i32, ptr addrspace(5) %count
  %c6 = icmp eq i32 %v6, 6
  br i1 %c6, label %exit6, label %test7
test7:
  %v7 = load volatile i32, ptr addrspace(5) %count
  %c7 = icmp eq i32 %v7, 7
  br i1 %c7, label %exit7, label %test8
test8:
  %v8 = load volatile i32, ptr addrspace(5) %count
  %c8 = icmp eq i32 %v8, 8
  br i1 %c8, label %exit8, label %test9
test9:
  %v9 = load volatile i32, ptr addrspace(5) %count
  %c9 = icmp eq i32 %v9, 9
  br i1 %c9, label %exit9, label %test10
test10:
  %v10 = load volatile i32, ptr addrspace(5) %count
  %c10 = icmp eq i32 %v10, 10
  br i1 %c10, label %exit10, label %test11
test11:
  %v11 = load volatile i32, ptr addrspace(5) %count
  %c11 = icmp eq i32 %v11, 11
  br i1 %c11, label %exit11, label %test12
test12:
  %v12 = load volatile i32, ptr addrspace(5) %count
  %c12 = icmp eq i32 %v12, 12
  br i1 %c12, label %exit12, label %test13
test13:
  %v13 = load volatile i32, ptr addrspace(5) %count
  %c13 = icmp eq i32 %v13, 13
  br i1 %c13, label %exit13, label %test14
test14:
  %v14 = load volatile i32, ptr addrspace(5) %count
  %c14 = icmp eq i32 %v14, 14
  br i1 %c14, label %exit14, label %test15
test15:
  %v15 = load volatile i32, ptr addrspace(5) %count
  %c15 = icmp eq i32 %v15, 15
  br i1 %c15, label %exit15, label %test16
test16:
  %v16 = load volatile i32, ptr addrspace(5) %count
  %c16 = icmp eq i32 %v16, 16
  br i1 %c16, label %exit16, label %test17
test17:
  %v17 = load volatile i32, ptr addrspace(5) %count
  %c17 = icmp eq i32 %v17, 17
  br i1 %c17, label %exit17, label %test18
test18:
  %v18 = load volatile i32, ptr addrspace(5) %count
  %c18 = icmp eq i32 %v18, 18
  br i1 %c18, label %exit18, label %test19
test19:
  %v19 = load volatile i32, ptr addrspace(5) %count
  %c19 = icmp eq i32 %v19, 19
  br i1 %c19, label %exit19, label %test20
test20:
  store volatile i32 20, ptr addrspace(5) %count
  br label %exit20
exit0:
  %w0 = load volatile i32, ptr addrspace(5) %count
  %n0 = add i32 %w0, 1
  store volatile i32 %n0, ptr addrspace(5) %count
  br label %exit1
exit1:
  %w1 = load volatile i32, ptr addrspace(5) %count
  %n1 = add i32 %w1, 1
  store volatile i32 %n1, ptr addrspace(5) %count
  br label %exit2
exit2:
  %w2 = load volatile i32, ptr addrspace(5) %count
  %n2 = add i32 %w2, 1
  store volatile i32 %n2, ptr addrspace(5) %count
  br label %exit3
exit3:
  %w3 = load volatile i32, ptr addrspace(5) %count
  %n3 = add i32 %w3, 1
  store volatile i32 %n3, ptr addrspace(5) %count
  br label %exit4
exit4:
  %w4 = load volatile i32, ptr addrspace(5) %count
  %n4 = add i32 %w4, 1
  store volatile i32 %n4, ptr addrspace(5) %count
  br label %exit5
exit5:
  %w5 = load volatile i32, ptr addrspace(5) %count
  %n5 = add i32 %w5, 1
  store volatile i32 %n5, ptr addrspace(5) %count
  br label %exit6
exit6:
  %w6 = load volatile i32, ptr addrspace(5) %count
  %n6 = add i32 %w6, 1
  store volatile i32 %n6, ptr addrspace(5) %count
  br label %exit7
exit7:
  %w7 = load volatile i32, ptr addrspace(5) %count
  %n7 = add i32 %w7, 1
  store volatile i32 %n7, ptr addrspace(5) %count
  br label %exit8
exit8:
  %w8 = load volatile i32, ptr addrspace(5) %count
  %n8 = add i32 %w8, 1
  store volatile i32 %n8, ptr addrspace(5) %count
  br label %exit9
exit9:
  %w9 = load volatile i32, ptr addrspace(5) %count
  %n9 = add i32 %w9, 1
  store volatile i32 %n9, ptr addrspace(5) %count
  br label %exit10
exit10:
  %w10 = load volatile i32, ptr addrspace(5) %count
  %n10 = add i32 %w10, 1
  store volatile i32 %n10, ptr addrspace(5) %count
  br label %exit11
exit11:
  %w11 = load volatile i32, ptr addrspace(5) %count
  %n11 = add i32 %w11, 1
  store volatile i32 %n11, ptr addrspace(5) %count
  br label %exit12
exit12:
  %w12 = load volatile i32, ptr addrspace(5) %count
  %n12 = add i32 %w12, 1
  store volatile i32 %n12, ptr addrspace(5) %count
  br label %exit13
exit13:
  %w13 = load volatile i32, ptr addrspace(5) %count
  %n13 = add i32 %w13, 1
  store volatile i32 %n13, ptr addrspace(5) %count
  br label %exit14
exit14:
  %w14 = load volatile i32, ptr addrspace(5) %count
  %n14 = add i32 %w14, 1
  store volatile i32 %n14, ptr addrspace(5) %count
  br label %exit15
exit15:
  %w15 = load volatile i32, ptr addrspace(5) %count
  %n15 = add i32 %w15, 1
  store volatile i32 %n15, ptr addrspace(5) %count
  br label %exit16
exit16:
  %w16 = load volatile i32, ptr addrspace(5) %count
  %n16 = add i32 %w16, 1
  store volatile i32 %n16, ptr addrspace(5) %count
  br label %exit17
exit17:
  %w17 = load volatile i32, ptr addrspace(5) %count
  %n17 = add i32 %w17, 1
  store volatile i32 %n17, ptr addrspace(5) %count
  br label %exit18
exit18:
  %w18 = load volatile i32, ptr addrspace(5) %count
  %n18 = add i32 %w18, 1
  store volatile i32 %n18, ptr addrspace(5) %count
  br label %exit19
exit19:
  %w19 = load volatile i32, ptr addrspace(5) %count
  %n19 = add i32 %w19, 1
  store volatile i32 %n19, ptr addrspace(5) %count
  br label %exit20
exit20:
  %total = load volatile i32, ptr addrspace(5) %count
  %ok = icmp eq i32 %total, 20
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
