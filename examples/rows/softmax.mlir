!buffer = !ptr.ptr<#llvm.address_space<1>>
!row = !rows.row<300>

func.func @softmax(%input: !buffer, %output: !buffer) attributes {gpu.kernel} {
  %x = rows.load %input : !buffer -> !row
  %backwards = rows.reverse %x : !row
  %greatest = rows.reduce max %backwards : !row
  %same = rows.map %x : !row {
  ^element(%e: f32):
    rows.yield %e
  }
  %powers = rows.map %same : !row {
  ^element(%e: f32):
    %difference = arith.subf %e, %greatest : f32
    %power = math.exp %difference : f32
    rows.yield %power
  }
  %sum = rows.reduce sum %powers : !row
  %shares = rows.map %powers : !row {
  ^element(%e: f32):
    %share = arith.divf %e, %sum : f32
    rows.yield %share
  }
  rows.store %shares, %output : !row, !buffer
  return
}
