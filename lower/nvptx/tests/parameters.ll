; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; RUN: stepwell-llc %s -mcpu=sm_90 -O0 -o - | FileCheck %s

@table = addrspace(1) global [16 x i32] zeroinitializer

; Nested constant offsets from a parameter or a symbol need no add, with or without optimisation.
; CHECK-LABEL: .entry nested(
; CHECK-NEXT: .param .align 4 .b8 nested_param_0[32]
; CHECK-NOT: add.
; CHECK: ld.param.b32 {{%r[0-9]+}}, [nested_param_0+12];
; CHECK-NOT: add.
; CHECK: st.global.b32 [table+24],
define ptx_kernel void @nested(ptr byval([8 x i32]) %object) {
  %a = getelementptr i32, ptr %object, i64 1
  %b = getelementptr i32, ptr %a, i64 2
  %value = load i32, ptr %b
  %c = getelementptr i32, ptr addrspace(1) @table, i64 2
  %d = getelementptr i32, ptr addrspace(1) %c, i64 4
  store i32 %value, ptr addrspace(1) %d
  ret void
}

; A field that is not aligned is read byte by byte.
; CHECK-LABEL: packed(
; CHECK: ld.param.u8 {{%r[0-9]+}}, [packed_param_0+1];
; CHECK: ld.param.u8 {{%r[0-9]+}}, [packed_param_0+4];
define i32 @packed(<{ i8, i32 }> %object) {
  %field = extractvalue <{ i8, i32 }> %object, 1
  ret i32 %field
}
