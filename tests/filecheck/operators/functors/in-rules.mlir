// RUN: opdialect-opt %s --infer-shapes --differentiate --verify-each | filecheck %s

!t = !shapecalc.tensor
!ints = !shapecalc.list<i64>

irdl.dialect @my {
  irdl.operation @permute {
    %x = irdl.any
    %y = irdl.any
    %order = irdl.any
    irdl.operands(x: %x)
    irdl.results(y: %y)
    irdl.attributes {"order" = %order}
  }
}

shapecalc.functor @gather(x: shape, order: list<int>) {
^bb0(%x: !ints, %order: !ints):
  %rank = shapecalc.length(%order) : i64
  %sizes = shapecalc.collect(%rank) : !ints {
  ^bb0(%at: i64):
    %axis = shapecalc.get(%order, %at) : i64
    %size = shapecalc.get(%x, %axis) : i64
    shapecalc.yield(%size)
  }
  shapecalc.yield(%sizes)
}

opdef.operator @my::@permute(x: tensor, order: list<int>) -> (y: tensor) rule {
^bb0(%x: !t, %order: !ints):
  %shape = shapecalc.calc @gather(%x, %order) : !ints
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %y = shapecalc.make_tensor(%shape, %dtype) : !t
  shapecalc.yield(%y)
} gradient {
^bb0(%x: !t, %order: !ints, %y: !t, %dy: !t):
  %back = shapecalc.calc @inverse_permutation(%order) : !ints
  %dx = opdef.apply(%dy, %back) [operator = "my.permute"] : !t
  %some = shapecalc.some(%dx) : !shapecalc.optional<!t>
  shapecalc.yield(%some)
}

// CHECK: func.func @f_grad(%x: tensor<2x3x4xf32>, %dout: tensor<3x4x2xf32>)
// CHECK: "my.permute"(%dout) {order = array<i64: 2, 0, 1>} : (tensor<3x4x2xf32>) -> tensor<2x3x4xf32>
func.func @f(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
  %0 = "my.permute"(%x) {order = array<i64: 1, 2, 0>} : (tensor<2x3x4xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
