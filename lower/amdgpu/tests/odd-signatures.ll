; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; As in LLVM, each lane of an odd width has a register, and an `i96` has three.

; CHECK-LABEL: after_lanes:
; CHECK: v_mov_b32_e32 v0, v6
define i32 @after_lanes(<2 x i1> %a, <4 x i4> %b, i32 %c) {
  ret i32 %c
}

; CHECK-LABEL: after_wide:
; CHECK: v_mov_b32_e32 v0, v3
define i32 @after_wide(i96 %a, i32 %b) {
  ret i32 %b
}

; CHECK-LABEL: returned:
; CHECK-DAG: v_mov_b32_e32 v0, 5
; CHECK-DAG: v_mov_b32_e32 v1, 6
define <2 x i4> @returned() {
  ret <2 x i4> <i4 5, i4 6>
}

define { <4 x i4>, i65 } @swap(i65 %a, <4 x i4> %b) noinline {
  %first = insertvalue { <4 x i4>, i65 } poison, <4 x i4> %b, 0
  %both = insertvalue { <4 x i4>, i65 } %first, i65 %a, 1
  ret { <4 x i4>, i65 } %both
}

; These results go through memory, where the lanes must not run into what follows them.
define { <4 x i4>, <32 x i32> } @many(<4 x i4> %a) noinline {
  %both = insertvalue { <4 x i4>, <32 x i32> } zeroinitializer, <4 x i4> %a, 0
  ret { <4 x i4>, <32 x i32> } %both
}

define amdgpu_kernel void @check() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %short = trunc i32 %item to i16
  %bits = mul i16 %short, 4661
  %lanes = bitcast i16 %bits to <4 x i4>
  %wide = sext i16 %bits to i65
  %swapped = call { <4 x i4>, i65 } @swap(i65 %wide, <4 x i4> %lanes)
  %lanes.1 = extractvalue { <4 x i4>, i65 } %swapped, 0
  %wide.1 = extractvalue { <4 x i4>, i65 } %swapped, 1
  %stored = call { <4 x i4>, <32 x i32> } @many(<4 x i4> %lanes.1)
  %lanes.2 = extractvalue { <4 x i4>, <32 x i32> } %stored, 0
  %bits.2 = bitcast <4 x i4> %lanes.2 to i16
  %same_lanes = icmp eq i16 %bits.2, %bits
  %same_wide = icmp eq i65 %wide.1, %wide
  %ok = and i1 %same_lanes, %same_wide
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
