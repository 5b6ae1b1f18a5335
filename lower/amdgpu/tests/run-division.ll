; RUN: stepwell-llc %s -mcpu=gfx942 -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; Divides numbers of all sizes that lie on, just above and just below a multiple, and traps on a wrong answer.
; Floats are checked against the same operation on doubles, whose second rounding is harmless.

define internal i64 @scatter(i64 %x, i64 %by) {
  %a = mul i64 %x, -7046029254386353131
  %b = lshr i64 %a, 29
  %c = xor i64 %a, %b
  %d = mul i64 %c, -4658895280553007687
  %shift = and i64 %by, 63
  %e = lshr i64 %d, %shift
  ret i64 %e
}

define internal i1 @divides64(i64 %a, i64 %b) {
  %q = udiv i64 %a, %b
  %wide.q = zext i64 %q to i128
  %wide.b = zext i64 %b to i128
  %wide.a = zext i64 %a to i128
  %product = mul i128 %wide.q, %wide.b
  %rest = sub i128 %wide.a, %product
  %ok = icmp ult i128 %rest, %wide.b
  ret i1 %ok
}

define internal i1 @divides32(i32 %a, i32 %b) {
  %q = udiv i32 %a, %b
  %wide.q = zext i32 %q to i64
  %wide.b = zext i32 %b to i64
  %wide.a = zext i32 %a to i64
  %product = mul i64 %wide.q, %wide.b
  %rest = sub i64 %wide.a, %product
  %ok = icmp ult i64 %rest, %wide.b
  ret i1 %ok
}

define internal i1 @rounds(float %a, float %b) {
  %q = fdiv float %a, %b
  %wide.a = fpext float %a to double
  %wide.b = fpext float %b to double
  %wide.q = fdiv double %wide.a, %wide.b
  %want.q = fptrunc double %wide.q to float
  %root = call float @llvm.sqrt.f32(float %a)
  %wide.root = call double @llvm.sqrt.f64(double %wide.a)
  %want.root = fptrunc double %wide.root to float
  %ok.q = fcmp oeq float %q, %want.q
  %ok.root = fcmp oeq float %root, %want.root
  %ok = and i1 %ok.q, %ok.root
  ret i1 %ok
}

define amdgpu_kernel void @check() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 8
  %id32 = or i32 %first, %item
  %id = zext i32 %id32 to i64
  %high = lshr i64 %id, 6
  %other = add i64 %id, 99991
  %x = call i64 @scatter(i64 %id, i64 %id)
  %b = or i64 %x, 1
  %m = call i64 @scatter(i64 %other, i64 %high)
  %multiple = mul i64 %b, %m
  %side = urem i64 %id, 3
  %above = add i64 %multiple, %side
  %a = sub i64 %above, 1
  %ok64 = call i1 @divides64(i64 %a, i64 %b)
  %a32 = trunc i64 %a to i32
  %b32 = trunc i64 %b to i32
  %ok32 = call i1 @divides32(i32 %a32, i32 %b32)
  %bits.a = and i32 %a32, 2130706431
  %bits.b = and i32 %b32, 2130706431
  %float.a = bitcast i32 %bits.a to float
  %float.b = bitcast i32 %bits.b to float
  %ok.float = call i1 @rounds(float %float.a, float %float.b)
  %ok.int = and i1 %ok64, %ok32
  %ok = and i1 %ok.int, %ok.float
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
