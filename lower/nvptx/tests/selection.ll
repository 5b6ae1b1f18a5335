; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s

; CHECK-LABEL: times_minus_one(
; CHECK-NOT: {{mad|mul}}
; CHECK: sub.s32
define i32 @times_minus_one(i32 %x, i32 %y) {
  %product = mul i32 %x, -1
  %sum = add i32 %product, %y
  ret i32 %sum
}

; The multiply became a shift, and selection still sees a `mad` in it.
; CHECK-LABEL: times_sixteen(
; CHECK: mad.lo.s32 {{.*}}, 16,
define i32 @times_sixteen(i32 %x, i32 %y) {
  %product = mul i32 %x, 16
  %sum = add i32 %product, %y
  ret i32 %sum
}

; Without `contract`, `.rn` keeps ptxas from fusing.
; CHECK-LABEL: unfused(
; CHECK: mul.rn.f32
; CHECK: add.rn.f32
; CHECK: fma.rn.f32
define float @unfused(float %x, float %y) {
  %product = fmul float %x, %y
  %sum = fadd float %product, %y
  %again = fmul contract float %sum, %x
  %fused = fadd contract float %again, %y
  ret float %fused
}

; ptxas 13.0 would convert the float's value if the store took its register directly.
; CHECK-LABEL: low_byte_of_float(
; CHECK: cvt.u16.u32 [[LOW:%rs[0-9]+]]
; CHECK: st.u8 {{.*}}, [[LOW]];
define void @low_byte_of_float(ptr %p, i32 %x) {
  %float = sitofp i32 %x to float
  %bits = bitcast float %float to i32
  %byte = trunc i32 %bits to i8
  store i8 %byte, ptr %p
  ret void
}

; The carry stays in the flag.
; CHECK-LABEL: wide_sum(
; CHECK: add.cc.u64
; CHECK-NEXT: addc
define i128 @wide_sum(i128 %x, i128 %y) {
  %sum = add i128 %x, %y
  ret i128 %sum
}

; A tied operand and its result share a register.
; CHECK-LABEL: tied(
; CHECK: ld.param.b32 [[X:%r[0-9]+]]
; CHECK-NEXT: add.u32 [[X]], [[X]], 7; // $
define i32 @tied(i32 %x) {
  %y = call i32 asm "add.u32 $0, ${2}, $1; // $$", "=r,n,0"(i32 7, i32 %x)
  ret i32 %y
}

; CHECK-LABEL: name_$2ewith_$20spaces(
; CHECK: fence.sc.gpu;
; CHECK-NEXT: atom.acq_rel.gpu.global.max.s32
define void @"name.with spaces"(ptr addrspace(1) %p) {
  %old = atomicrmw max ptr addrspace(1) %p, i32 1 syncscope("device") seq_cst
  ret void
}
