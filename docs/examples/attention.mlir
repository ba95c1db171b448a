!queries = tensor<?x?x64xf32, #shapecalc.sizes<"batch", "n">>
!keys = tensor<?x?x64xf32, #shapecalc.sizes<"batch", "m">>
!any = tensor<*xf32>

func.func @attention(%query: !queries, %key: !keys, %value: !keys) -> !any {
  %0 = "ms.transpose"(%key) {input_perm = array<i64: 0, 2, 1>} : (!keys) -> !any
  %1 = "ms.matmul_ext"(%query, %0) : (!queries, !any) -> !any
  %2 = "ms.softmax"(%1) : (!any) -> !any
  %3 = "ms.matmul_ext"(%2, %value) : (!any, !keys) -> !any
  return %3 : !any
}
