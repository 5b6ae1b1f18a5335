; RUN: stepwell-run %s -mcpu=sm_90 --launch %S/../traps/launch.json --find-broken-pass
; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; A whole byte comes out of a word with one `prmt`.

; CHECK-DAG: prmt.b32 {{.*}}, 0, 17473;
; CHECK-DAG: prmt.b32 {{.*}}, 0, 43682;
define ptx_kernel void @test(ptr addrspace(1) %data, i32 %minus_one, i32 %one) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %thread
  %word = mul i32 %thread, -1640531535
  %bytes = bitcast i32 %word to <4 x i8>
  %second = extractelement <4 x i8> %bytes, i32 1
  %third = extractelement <4 x i8> %bytes, i32 2
  %unsigned = zext i8 %second to i32
  %signed = sext i8 %third to i32
  %result = mul i32 %unsigned, %signed
  store i32 %result, ptr addrspace(1) %own
  ret void
}
