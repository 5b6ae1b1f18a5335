// RUN: stepwell-opt %s -mcpu=sm_90 --lower-to-nvptx --split-input-file --verify-diagnostics
// What ptxas would refuse is refused here, where the position is still known.

func.func @newer_version() {
  // expected-error @+1 {{`llvm.nvvm.fence.proxy.tensormap_generic.release.gpu` needs PTX 8.3; add `-mattr=+ptx83`}}
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.tensormap_generic.release.gpu"() : () -> ()
  return
}

// -----

func.func @one_processor() {
  // expected-error @+1 {{needs sm_90a, but the target is sm_90}}
  llvm.call_intrinsic "llvm.nvvm.wgmma.fence.sync.aligned"() : () -> ()
  return
}

// -----

func.func @specific_processor() {
  %count = arith.constant 64 : i32
  // expected-error @+1 {{needs sm_90a or a later processor with `a` or `f` in its name}}
  llvm.call_intrinsic "llvm.nvvm.setmaxnreg.dec.sync.aligned.u32"(%count) : (i32) -> ()
  return
}

// -----

func.func @negative_count() {
  %count = arith.constant -1 : i32
  // expected-error @+1 {{operand 0 of `llvm.nvvm.cp.async.wait.group` must be a constant from 0 to 65535}}
  llvm.call_intrinsic "llvm.nvvm.cp.async.wait.group"(%count) : (i32) -> ()
  return
}

// -----

func.func @seventeenth_barrier() {
  %id = arith.constant 16 : i32
  // expected-error @+1 {{the barriers of a block have the numbers 0 to 15}}
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%id) : (i32) -> ()
  return
}
