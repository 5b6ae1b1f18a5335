// RUN: stepwell-opt %s -mcpu=gfx942 --allow-unregistered-dialect --convert-gpu-module --convert-scf-to-cf --convert-to-portable \
// RUN:   | FileCheck %s --implicit-check-not=memref --implicit-check-not=host --implicit-check-not=index
// Host code goes, and the kernel's arrays become a global and an allocation.

func.func @host() {
  "host.launch"() : () -> ()
  return
}

gpu.module @device {
  // CHECK: "sw.global"() <{sym_name = "table"}> {alignment = 2 : i64, bytes = "\01\00\FF\FF", constant, size = 4 : i64, space = 1 : i64, sw.linkage = "internal"}
  memref.global "private" constant @table : memref<2xi16> = dense<[1, -1]>
  // CHECK: "sw.global"() <{sym_name = "__wg_k_0"}> {alignment = 16 : i64, size = 96 : i64, space = 3 : i64
  // CHECK: func.func @k(%arg0: !ptr.ptr<#llvm.address_space<1>>) attributes {gpu.kernel, gpu.known_block_size = array<i32: 64, 1, 1>, sw.params = [{noalias}]}
  // CHECK-NEXT: "sw.alloca"() <{size = 16, alignment = [8]}>
  gpu.func @k(%out: memref<8xf32, #gpu.address_space<global>> {llvm.noalias})
      workgroup(%tile: memref<3x8xf32, #gpu.address_space<workgroup>> {llvm.align = 16})
      private(%own: memref<2xindex, #gpu.address_space<private>>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    gpu.return
  }
}
