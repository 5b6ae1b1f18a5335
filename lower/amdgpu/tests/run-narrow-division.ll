; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; `v_rcp_f32` may be one ulp off, so a quotient through it can be wrong for 24-bit operands. The simulator's
; reciprocal need not show that, so the instruction must not appear.

; CHECK-NOT: v_rcp_{{(iflag_)?}}f32
; CHECK: v_rcp_f64
; CHECK-NOT: v_rcp_{{(iflag_)?}}f32
define amdgpu_kernel void @check() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %high = sub i32 16777215, %group
  %a = and i32 %high, 16777215
  %b = add nuw i32 %item, 1
  %q = udiv i32 %a, %b
  %product = mul i32 %q, %b
  %rest = sub i32 %a, %product
  %ok = icmp ult i32 %rest, %b
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
