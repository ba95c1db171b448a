// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

opdef.overloads() [dialect = "my", function = "product"] {
  opdef.overload() [operator = "ms.mul"]
  // expected-warning @below {{product: 'muls' can never be chosen, because every call that fits it fits 'mul' first}}
  opdef.overload() [operator = "ms.muls"]
}
// expected-error @below {{the public name 'product' is taken}}
opdef.overloads() [dialect = "my", function = "other", aliases = ["product"]] {
  // expected-error @below {{other: there is no operator 'ms.mull'}}
  opdef.overload() [operator = "ms.mull"]
  // expected-error @below {{other: 'axis' is no argument of 'mul'}}
  opdef.overload() [operator = "ms.mul", keyword_only = ["axis"]]
  // expected-error @below {{other: 'other' of 'mul' is no list, so it cannot be variadic}}
  opdef.overload() [operator = "ms.mul", variadic = "other"]
  // expected-error @below {{other: 'shape' cannot be both variadic and keyword-only}}
  opdef.overload() [operator = "ms.ones", variadic = "shape", keyword_only = ["shape"]]
  // expected-error @below {{other: 'ones' has no tensor that a method could be called on}}
  opdef.overload() [operator = "ms.ones", is_method = true]
  // expected-error @below {{other: 'mul' is neither a function nor a method}}
  opdef.overload() [operator = "ms.mul", is_function = false]
}

// -----

// expected-error @below {{opdef.overloads holds one or more opdef.overload, and nothing else}}
opdef.overloads() [dialect = "my", function = "none"] {
^empty:
}
// expected-error @below {{opdef.overload stands in opdef.overloads, and has no values}}
opdef.overload() [operator = "ms.mul"]

// -----

// expected-error @below {{a choice needs a name, in 'functions' or in 'methods'}}
pyboost.choice() [dialect = "my"] {
  // expected-error @below {{a candidate forwards each of its matches once}}
  pyboost.candidate() {
    // expected-error @below {{'accepts' must list forms}}
    %x = pyboost.match() [keyword = "x", accepts = ["array"]] : !shapecalc.opaque
    pyboost.forward() [operator = "ms.abs"]
  }
  // expected-error @below {{at most one match is variadic, and those by keyword come last}}
  pyboost.candidate() {
    %x = pyboost.match() [keyword = "x", accepts = ["int"], passing = "keyword"] : !shapecalc.opaque
    // expected-error @below {{a variadic match must accept a list}}
    %y = pyboost.match() [keyword = "y", accepts = ["int"], passing = "variadic"] : !shapecalc.opaque
    pyboost.forward(%x, %y) [operator = "ms.mul"]
  }
}
