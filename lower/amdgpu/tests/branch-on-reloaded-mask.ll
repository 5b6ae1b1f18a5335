; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; A write to one half of `vcc` does not set the flag that the branch reads.

; CHECK: v_readlane_b32 vcc_hi
; CHECK: s_mov_b64 vcc, vcc
; CHECK-NEXT: s_cbranch_vcc
define amdgpu_kernel void @reloaded(float %x) {
  %is_low = fcmp olt float %x, 1.0
  call void asm sideeffect "", "s"(i1 %is_low)
  call void asm sideeffect "", "~{s[0:101]},~{vcc}"()
  br i1 %is_low, label %low, label %done
low:
  call void @llvm.amdgcn.s.sleep(i32 1)
  br label %done
done:
  ret void
}
