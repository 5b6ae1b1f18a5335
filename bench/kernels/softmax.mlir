// The softmax of one row, with the repeats and idle arithmetic that a front end leaves.
module {
  func.func @softmax(%input: memref<64x256xf32>, %output: memref<64x256xf32>, %row: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %length = arith.constant 256 : index
    %zero = arith.constant 0.0 : f32
    %least = arith.constant 0xFF800000 : f32
    %greatest = scf.for %i = %c0 to %length step %c1 iter_args(%so_far = %least) -> f32 {
      %column = arith.muli %i, %c1 : index
      %x = memref.load %input[%row, %column] : memref<64x256xf32>
      %next = arith.maxnumf %so_far, %x : f32
      scf.yield %next : f32
    }
    %sum = scf.for %i = %c0 to %length step %c1 iter_args(%so_far = %zero) -> f32 {
      %column = arith.addi %i, %c0 : index
      %x = memref.load %input[%row, %column] : memref<64x256xf32>
      %difference = arith.subf %x, %greatest : f32
      %power = math.exp %difference : f32
      memref.store %power, %output[%row, %column] : memref<64x256xf32>
      %difference_again = arith.subf %x, %greatest : f32
      %power_again = math.exp %difference_again : f32
      %next = arith.addf %so_far, %power_again : f32
      scf.yield %next : f32
    }
    scf.for %i = %c0 to %length step %c1 {
      %power = memref.load %output[%row, %i] : memref<64x256xf32>
      %share = arith.divf %power, %sum : f32
      memref.store %share, %output[%row, %i] : memref<64x256xf32>
    }
    return
  }
}
