; RUN: stepwell-opt %s -mcpu=gfx942 --merge-accesses | FileCheck %s
; The first store moves down to the second. The last load reads it, and so cannot move up to the first load.

; CHECK: ptr.load {{.*}} -> i32
; CHECK: ptr.store {{.*}} vector<2xi32>
; CHECK: ptr.load {{.*}} -> i32
define i32 @f(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %p4 = getelementptr inbounds i8, ptr addrspace(1) %p, i64 4
  %p8 = getelementptr inbounds i8, ptr addrspace(1) %p, i64 8
  %p12 = getelementptr inbounds i8, ptr addrspace(1) %p, i64 12
  store i32 %x, ptr addrspace(1) %p8, align 8
  %a = load i32, ptr addrspace(1) %p4, align 4
  store i32 %y, ptr addrspace(1) %p12, align 4
  %b = load i32, ptr addrspace(1) %p8, align 8
  %sum = add i32 %a, %b
  ret i32 %sum
}
