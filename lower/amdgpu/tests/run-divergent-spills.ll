; RUN: stepwell-llc %s -mcpu=gfx942 -mattr=+check-allocation -filetype=hsaco -o %t.hsaco && stepwell-run %t.hsaco --launch %S/self-check.json
; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; Vector spills and reloads move only active lanes, so they must stand where `exec` holds the lanes that need them.
; Assembly takes all but a few registers in one arm of a branch that some waves skip, and again after the join.

; CHECK: scratch_store_dword
; CHECK: scratch_load_dword
define amdgpu_kernel void @check() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %v0 = call i32 asm sideeffect "v_add_u32 $0, 0, $1", "=v,v"(i32 %item)
  %v1 = call i32 asm sideeffect "v_add_u32 $0, 1, $1", "=v,v"(i32 %item)
  %v2 = call i32 asm sideeffect "v_add_u32 $0, 2, $1", "=v,v"(i32 %item)
  %v3 = call i32 asm sideeffect "v_add_u32 $0, 3, $1", "=v,v"(i32 %item)
  %v4 = call i32 asm sideeffect "v_add_u32 $0, 4, $1", "=v,v"(i32 %item)
  %v5 = call i32 asm sideeffect "v_add_u32 $0, 5, $1", "=v,v"(i32 %item)
  %v6 = call i32 asm sideeffect "v_add_u32 $0, 6, $1", "=v,v"(i32 %item)
  %v7 = call i32 asm sideeffect "v_add_u32 $0, 7, $1", "=v,v"(i32 %item)
  %few = icmp ult i32 %item, 70
  br i1 %few, label %then, label %join
then:
  call void asm sideeffect "v_mov_b32 v4, 0", "~{v[4:35]},~{v[36:67]},~{v[68:99]},~{v[100:127]}"()
  %late = add i32 %v7, %v6
  br label %join
join:
  %s0 = phi i32 [ %late, %then ], [ 1, %0 ]
  call void asm sideeffect "v_mov_b32 v4, 0", "~{v[4:35]},~{v[36:67]},~{v[68:99]},~{v[100:127]}"()
  %s1 = add i32 %s0, %v0
  %s2 = add i32 %s1, %v1
  %s3 = add i32 %s2, %v2
  %s4 = add i32 %s3, %v3
  %s5 = add i32 %s4, %v4
  %s6 = add i32 %s5, %v5
  %s7 = add i32 %s6, %v6
  %s8 = add i32 %s7, %v7
  %twice = shl i32 %item, 1
  %inside = add i32 %twice, 13
  %start = select i1 %few, i32 %inside, i32 1
  %eight = shl i32 %item, 3
  %all = add i32 %eight, 28
  %want = add i32 %start, %all
  %ok = icmp eq i32 %s8, %want
  br i1 %ok, label %done, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
