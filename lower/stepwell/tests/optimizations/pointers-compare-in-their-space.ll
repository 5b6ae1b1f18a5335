; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Two pointers into global memory are compared and subtracted as they are, without their generic addresses.

; CHECK-NOT: cvta.global
define ptx_kernel void @test(ptr %data, i64 %a, i64 %b) {
  %first = getelementptr i8, ptr %data, i64 %a
  %second = getelementptr i8, ptr %data, i64 %b
  %is_before = icmp ult ptr %first, %second
  %from = ptrtoint ptr %first to i64
  %to = ptrtoint ptr %second to i64
  %distance = sub i64 %to, %from
  %result = select i1 %is_before, i64 %distance, i64 0
  store i64 %result, ptr %data
  ret void
}
