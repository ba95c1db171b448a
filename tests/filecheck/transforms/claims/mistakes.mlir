// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

!cache = tensor<?x?xf32, #shapecalc.sizes<"past", "width">>
!token = tensor<?x?xf32, #shapecalc.sizes<"seq", "depth">>
!total = tensor<?x?xf32, #shapecalc.sizes<"total", "width">>
!exact = tensor<?x?xf32, #shapecalc.sizes<"seq + past", "depth">>

func.func @append(%cache: !cache, %token: !token) {
  // expected-warning @below {{'ms.concat': axis 0 of the result is declared as past, but the shape rule gives past+seq}}
  %stale = "ms.concat"(%cache, %token) : (!cache, !token) -> !cache
  // A new name is no mistake. Nor is a size that the rule requires to be the same.
  %named = "ms.concat"(%cache, %token) : (!cache, !token) -> !total
  %exact = "ms.concat"(%cache, %token) : (!cache, !token) -> !exact
  return
}

// -----

func.func @forms(%x: tensor<?xf32>, %n: i64) {
  // expected-error @below {{shapecalc.check has the form (tensor) -> ()}}
  shapecalc.check(%n) [shape = [1]]
  // expected-error @below {{shapecalc.checked_cast has the form (tensor) -> tensor}}
  %cast = shapecalc.checked_cast(%n) : i64
  // expected-error @below {{-1 is no size, no name and not none}}
  shapecalc.check(%x) [shape = [-1]]
  // expected-error @below {{'n**2' is no size}}
  shapecalc.check(%x) [shape = ["n**2"]]
  return
}
