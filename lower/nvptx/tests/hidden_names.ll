; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; Inside a function, its own declarations would hide variables of the same name.

@func_retval0 = addrspace(1) global i32 1
@"$local0" = addrspace(1) global i32 2

; CHECK: ld.global.{{.*}} [_$_func_retval0]
; CHECK: ld.global.{{.*}} [_$__$24local0]
define i32 @sum() {
  %a = load i32, ptr addrspace(1) @func_retval0
  %b = load i32, ptr addrspace(1) @"$local0"
  %sum = add i32 %a, %b
  ret i32 %sum
}
