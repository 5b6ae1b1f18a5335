// RUN: stepwell-opt %s -mcpu=sm_90 --allow-unregistered-dialect --split-input-file --verify-diagnostics \
// RUN:   --convert-gpu-module --convert-scf-to-cf --convert-to-portable --convert-library-calls --expand-math
// What cannot be compiled is refused at its place, and never guessed at.

// expected-error @+1 {{shape, strides and offset must be static}}
func.func @f(%m: memref<?xf32>) attributes {gpu.kernel} {
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`memref.alloc` is not supported in a kernel}}
  %0 = memref.alloc() : memref<4xf32>
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{needs a static shape}}
  %0 = memref.alloca(%n) : memref<?xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{the type `vector<2x2xf32>` is not supported}}
  %0 = vector.broadcast %x : f32 to vector<2x2xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{the type `f8E5M2` is not supported}}
  %0 = arith.truncf %x : f32 to f8E5M2
  return
}

// -----

func.func @f(%x: f64) {
  // expected-error @+1 {{`math.exp` is supported for `f32` and narrower, but not for `f64`}}
  %0 = math.exp %x : f64
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`other.op` is not supported in a kernel}}
  "other.op"() : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`rocdl.workitem.id.x` is for another vendor}}
  %0 = rocdl.workitem.id.x : i32
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{`@gone` is not defined}}
  %0 = memref.get_global @gone : memref<4xf32>
  return
}

// -----

// expected-error @+1 {{past the limit of 4294967295 bytes}}
memref.global @huge : memref<4294967296x4294967296xf32> = uninitialized

// -----

// expected-error @+1 {{`thread_local` symbols are not supported}}
llvm.mlir.global external thread_local @own(1 : i32) {addr_space = 1 : i32} : i32

// -----

// expected-error @+1 {{the calling convention `amdgpu_gfxcc` is not supported}}
llvm.func amdgpu_gfxcc @f()

// -----

// expected-error @+1 {{`llvm.inalloca` is not supported}}
llvm.func @f(!llvm.ptr {llvm.inalloca = i32})

// -----

// expected-error @+1 {{`returns_twice` is not supported}}
llvm.func @f() attributes {passthrough = ["returns_twice"]}

// -----

llvm.func @f(%callee: !llvm.ptr, %state: i32) {
  // expected-error @+1 {{operand bundles are not supported}}
  "llvm.call"(%callee, %state) <{op_bundle_sizes = array<i32: 1>, op_bundle_tags = ["deopt"], operandSegmentSizes = array<i32: 1, 1>}> : (!llvm.ptr, i32) -> ()
  llvm.return
}

// -----

// expected-error @+1 {{only a pointer can be `byval` or `byref`}}
llvm.func @f(%x: f32 {llvm.byval = i64}) {
  llvm.return
}

// -----

// expected-error @+1 {{only a pointer can be `byval` or `byref`}}
func.func private @f(f32) attributes {sw.params = [{byref = 8}]}
