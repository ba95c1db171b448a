// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

pyboost.stub @misspelled() [operator = "ms.neg", function = "neg", class_name = "Neg"] {
  %x = pyboost.argument() [position = 0, keyword = "input"] : !shapecalc.opaque
  // expected-error@+1 {{the key needs one of nothing, dtype, rank, shape, presence, value for each operand}}
  pyboost.guard(%x) [key = ["size"]] {
  ^bb0(%seen: !shapecalc.opaque):
    shapecalc.yield()
  }
  pyboost.dispatch(%x) [arguments = 1]
  pyboost.return()
}

// -----

// expected-error@+1 {{a stub has at most one guard}}
pyboost.stub @twice() [operator = "ms.neg", function = "neg", class_name = "Neg"] {
  pyboost.guard() {
    shapecalc.yield()
  }
  pyboost.guard() {
    shapecalc.yield()
  }
  pyboost.dispatch() [arguments = 0]
  pyboost.return()
}
