!any = tensor<*xf32>
!rows = tensor<?x4xf32, #shapecalc.sizes<"n">>

func.func private @project(%x: !any, %weight: tensor<?x2xf32>) -> !any {
  %0 = "ms.matmul_ext"(%x, %weight) : (!any, tensor<?x2xf32>) -> !any
  return %0 : !any
}

func.func @main(%x: !rows, %extra: tensor<3x4xf32>, %weight: tensor<?x2xf32>) -> !any {
  %0 = "ms.concat"(%x, %extra) : (!rows, tensor<3x4xf32>) -> !any
  %1 = func.call @project(%0, %weight) : (!any, tensor<?x2xf32>) -> !any
  %2 = "ms.relu"(%1) : (!any) -> !any
  return %2 : !any
}
