; RUN: stepwell-llc %s -mcpu=gfx942 -o - | FileCheck %s
; The short side of a branch runs before a long one, so that its mask does not wait through all of that.

; CHECK: s_sleep 1
; CHECK: s_sleep 2
define amdgpu_kernel void @early() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %stays = icmp ult i32 %item, 60
  br i1 %stays, label %long, label %short
long:
  call void @llvm.amdgcn.s.sleep(i32 2)
  switch i32 %item, label %done [
    i32 0, label %case0
    i32 2, label %case1
    i32 4, label %case2
    i32 6, label %case3
    i32 8, label %case4
    i32 10, label %case5
    i32 12, label %case6
    i32 14, label %case7
    i32 16, label %case8
    i32 18, label %case9
    i32 20, label %case10
    i32 22, label %case11
    i32 24, label %case12
    i32 26, label %case13
    i32 28, label %case14
    i32 30, label %case15
  ]
case0:
  call void @llvm.amdgcn.s.nop(i16 0)
  br label %done
case1:
  call void @llvm.amdgcn.s.nop(i16 1)
  br label %done
case2:
  call void @llvm.amdgcn.s.nop(i16 2)
  br label %done
case3:
  call void @llvm.amdgcn.s.nop(i16 3)
  br label %done
case4:
  call void @llvm.amdgcn.s.nop(i16 4)
  br label %done
case5:
  call void @llvm.amdgcn.s.nop(i16 5)
  br label %done
case6:
  call void @llvm.amdgcn.s.nop(i16 6)
  br label %done
case7:
  call void @llvm.amdgcn.s.nop(i16 7)
  br label %done
case8:
  call void @llvm.amdgcn.s.nop(i16 8)
  br label %done
case9:
  call void @llvm.amdgcn.s.nop(i16 9)
  br label %done
case10:
  call void @llvm.amdgcn.s.nop(i16 10)
  br label %done
case11:
  call void @llvm.amdgcn.s.nop(i16 11)
  br label %done
case12:
  call void @llvm.amdgcn.s.nop(i16 12)
  br label %done
case13:
  call void @llvm.amdgcn.s.nop(i16 13)
  br label %done
case14:
  call void @llvm.amdgcn.s.nop(i16 14)
  br label %done
case15:
  call void @llvm.amdgcn.s.nop(i16 15)
  br label %done
short:
  call void @llvm.amdgcn.s.sleep(i32 1)
  br label %done
done:
  ret void
}
