; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; A valid address must not be split into parts that the hardware reads as unsigned, or checks on their own.

; `p[1 - i]` is in bounds, but `p - i` may lie below the aperture from which a flat access picks its space.
; CHECK-LABEL: flat_backwards:
; CHECK: flat_load_dword
; CHECK-NOT: offset
; CHECK: s_setpc_b64
define i32 @flat_backwards(ptr %p, i64 %i) {
  %index = sub nsw i64 1, %i
  %at = getelementptr inbounds i32, ptr %p, i64 %index
  %v = load i32, ptr %at
  ret i32 %v
}

; The register of a scratch access must not be negative, so `124 - 4 * i` cannot leave its 124 to the instruction.
; CHECK-LABEL: scratch_backwards:
; CHECK: scratch_load_dword
; CHECK-NOT: offset
; CHECK: s_setpc_b64
define i32 @scratch_backwards(ptr addrspace(5) %p, i32 %i) {
  %index = sub nsw i32 31, %i
  %at = getelementptr inbounds i32, ptr addrspace(5) %p, i32 %index
  %v = load i32, ptr addrspace(5) %at
  ret i32 %v
}

; `zext(x + 16)` is `zext(x) + 16` only if the add cannot wrap.
; CHECK-LABEL: may_wrap:
; CHECK: global_store_byte
; CHECK-NOT: offset
; CHECK: s_endpgm
define amdgpu_kernel void @may_wrap(ptr addrspace(1) %p, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = xor i32 %id, %n
  %sum = add i32 %x, 16
  %wide = zext i32 %sum to i64
  %at = getelementptr inbounds i8, ptr addrspace(1) %p, i64 %wide
  store i8 1, ptr addrspace(1) %at
  ret void
}

; CHECK-LABEL: cannot_wrap:
; CHECK: global_store_byte v{{[0-9]+}}, v{{[0-9]+}}, s[{{[0-9:]+}}] offset:16
define amdgpu_kernel void @cannot_wrap(ptr addrspace(1) %p, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = xor i32 %id, %n
  %sum = add nuw i32 %x, 16
  %wide = zext i32 %sum to i64
  %at = getelementptr inbounds i8, ptr addrspace(1) %p, i64 %wide
  store i8 1, ptr addrspace(1) %at
  ret void
}

; The parts of a buffer offset are unsigned. With `x` at -8, `x + 16` is in range and `x` is not.
; CHECK-LABEL: buffer_any:
; CHECK: v_add_u32_e32 [[SUM:v[0-9]+]], 16, v0
; CHECK: buffer_load_dword v{{[0-9]+}}, [[SUM]], s[{{[0-9:]+}}], 0 offen
; CHECK-NOT: offset
; CHECK: s_setpc_b64
define i32 @buffer_any(ptr addrspace(8) inreg %buffer, i32 %x) {
  %offset = add nsw i32 %x, 16
  %v = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)
  ret i32 %v
}

; CHECK-LABEL: buffer_small:
; CHECK: buffer_load_dword {{.*}} offen offset:16
; CHECK: buffer_load_dword {{.*}} offen
; CHECK-NOT: offset
; CHECK: s_setpc_b64
define i32 @buffer_small(ptr addrspace(8) inreg %buffer, i32 %x) {
  %small = and i32 %x, 65535
  %after = add i32 %small, 16
  %before = add i32 %small, -16
  %a = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %after, i32 0, i32 -2147483648)
  %b = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %before, i32 0, i32 -2147483648)
  %sum = add i32 %a, %b
  ret i32 %sum
}
