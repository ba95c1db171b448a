// RUN: opdialect-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: @round_trip
// CHECK-NEXT: = shapecalc.calc {[dim(%x, 0) * (%n + 1), %n - (2 - %n) - -1, max(mod(%n, 2), floordiv(dim(%x, -1), 2))]}
// CHECK-NEXT: = shapecalc.calc {shape(%x)}
// CHECK-NEXT: = shapecalc.calc {%n * 2 + 1}
func.func @round_trip(%x: tensor<?x4xf32>, %n: i64) {
  %0 = shapecalc.calc {[dim(%x, 0) * (%n + 1), %n - (2 - %n) - -1, max(mod(%n, 2), floordiv(dim(%x, -1), 2))]}
  %1 = shapecalc.calc {shape(%x)}
  %2 = shapecalc.calc {((%n * 2) + 1)}
  return
}

// -----

// A step whose result is unused may still refuse the run, so the region stays.
// CHECK-LABEL: @unused_step
// CHECK-NEXT: shapecalc.calc(%n) : i64 {
// CHECK: arith.floordivsi
func.func @unused_step(%n: i64) {
  %0 = shapecalc.calc(%n) : i64 {
  ^bb0(%m: i64):
    %1 = arith.floordivsi %m, %m : i64
    shapecalc.yield(%m)
  }
  return
}

// -----

func.func @mistakes(%x: tensor<?x4xf32>, %n: i64) {
  // expected-error @below {{expected a size of type i64, but this is tensor<?x4xf32>}}
  %0 = shapecalc.calc {%x + 1}
  // expected-error @below {{expected a tensor, but this is i64}}
  %1 = shapecalc.calc {dim(%n, 0)}
  // expected-error @below {{a formula calls dim, floordiv, mod, min, max; not pow}}
  %2 = shapecalc.calc {pow(%n, 2)}
  // expected-error @below {{this number does not fit in 64 bits}}
  %3 = shapecalc.calc {%n + 9223372036854775808}
  return
}
