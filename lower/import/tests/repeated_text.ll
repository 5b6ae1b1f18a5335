; RUN: stepwell-opt %s | FileCheck %s
; Text that was met before is not read again, so a longer piece that starts the same must not be taken for it.

@g = addrspace(3) global i32 undef
@g2 = addrspace(3) global i32 undef

declare ptx_device i32 @callee()

; CHECK: symbol = @g}
; CHECK: symbol = @g2}
; CHECK: ub.poison : i32
; CHECK: ub.poison : i64
; CHECK: call @callee
define void @f(ptr %p) {
  store i32 1, ptr addrspace(3) @g
  store i32 2, ptr addrspace(3) @g2
  store ptr addrspace(3) @g ; the same
    , ptr %p
  store ptr addrspace(3) @g ; the same, with more words
    , ptr %p
  store i32 poison, ptr %p
  store i64 poison, ptr %p
  %called = call ptx_device i32 @callee()
  ret void
}
