; RUN: stepwell-opt %s | FileCheck %s

%pair = type { i8, [2 x float] }

; An aggregate is one value for each scalar, and a phi is a block argument.
; CHECK-LABEL: @aggregate(%arg0: i8, %arg1: f32, %arg2: f32, %arg3: i1) -> f32
; CHECK: cf.cond_br %arg3, ^bb1, ^bb2(%arg2 : f32)
define float @aggregate(%pair %p, i1 %c) {
  %second = extractvalue %pair %p, 1, 1
  br i1 %c, label %1, label %2
1:
  %first = extractvalue %pair %p, 1, 0
  br label %2
2:
  %result = phi float [%second, %0], [%first, %1]
  ret float %result
}

; Typed pointers, a quoted number that is a name, and an intrinsic that is neither declared nor mangled rightly.
; CHECK-LABEL: @old_style
; CHECK: ptr.load
; CHECK: math.sqrt
define float @old_style([4 x float] addrspace(3)* %0) {
  %"0" = getelementptr [4 x float], [4 x float] addrspace(3)* %0, i32 0, i32 2
  %x = load float, float addrspace(3)* %"0" ; a comment with a } in it
  %root = call float @llvm.sqrt.float(float %x)
  ret float %root
}
