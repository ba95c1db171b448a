// RUN: opdialect-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: @round_trip(%x: tensor<?x?xf32, #shapecalc.sizes<"b", "n+1" where "b" in [1, ?], "n" in [0, 512]>>
func.func @round_trip(%x: tensor<?x?xf32, #shapecalc.sizes<"b", "n+1" where "n" in [0, 512], "b" in [1, ?]>>, %t: tensor<2xi32>) -> tensor<?xi64> {
  // CHECK: %ints = shapecalc.from_tensor(%t) : !shapecalc.list<i64>
  %ints = shapecalc.from_tensor(%t) : !shapecalc.list<i64>
  // CHECK: %back = shapecalc.to_tensor(%ints) : tensor<?xi64>
  %back = shapecalc.to_tensor(%ints) : tensor<?xi64>
  return %back : tensor<?xi64>
}

// -----

func.func @mistakes(%floats: tensor<2xf32>, %n: i64) {
  // expected-error @below {{the elements of a tensor<2xf32> cannot be read as i64}}
  %0 = shapecalc.from_tensor(%floats) : !shapecalc.list<i64>
  // expected-error @below {{a tensor<2xf32> is not one number; read it as a list}}
  %1 = shapecalc.from_tensor(%floats) : f64
  // expected-error @below {{shapecalc.from_tensor has the form}}
  %2 = shapecalc.from_tensor(%n) : i64
  // expected-error @below {{gives a tensor of i64 and rank 0, not tensor<1xi64>}}
  %3 = shapecalc.to_tensor(%n) : tensor<1xi64>
  // expected-error @below {{shapecalc.to_tensor has the form}}
  %4 = shapecalc.to_tensor(%floats) : tensor<2xf32>
  return
}

// -----

// expected-error @below {{the shape has no size 'm' to bound}}
func.func private @stray(tensor<?xf32, #shapecalc.sizes<"n" where "m" in [1, 2]>>)

// -----

// expected-error @below {{the bounds of 'n' must be sizes, the least first, got 3 and 2}}
func.func private @empty(tensor<?xf32, #shapecalc.sizes<"n" where "n" in [3, 2]>>)
