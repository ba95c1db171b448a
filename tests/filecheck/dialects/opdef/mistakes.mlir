// RUN: opdialect-opt %s --verify-diagnostics --split-input-file

irdl.dialect @my {
  irdl.operation @a
  irdl.operation @b
  irdl.operation @c
  irdl.operation @d
  irdl.operation @e {
    %0 = irdl.any
    irdl.operands(x: %0)
    irdl.attributes {"k" = %0}
  }
}
// expected-error @below {{bad default: 'n' must be at least 1, got 0}}
opdef.operator @my::@a(n: int = 0 {minimum = 1})
// expected-error @below {{'n' has the unknown handler 'to_par'; did you mean 'to_pair'?}}
opdef.operator @my::@b(n: list<int> {handler = "to_par"})
// expected-error @below {{a dtype group names 'sise', which is no argument; did you mean 'size'?}}
opdef.operator @my::@c(size: int) attributes {dtype_groups = [["sise"]]}
// expected-error @below {{'my.d' has 1 operand, but its irdl.operation has 0}}
opdef.operator @my::@d(x: tensor)
// expected-error @+2 {{has operand 'x' variadic, but IRDL has it single}}
// expected-error @+1 {{lacks the attribute 'k' of its irdl.operation}}
opdef.operator @my::@e(x: list<tensor>)
// expected-error @below {{there is no irdl.operation 'my.nothing'}}
opdef.operator @my::@nothing()

// -----

// expected-error @below {{unknown type 'flaot'; did you mean 'float'?}}
opdef.operator @my::@a(n: flaot)
// expected-error @below {{unknown key 'minimun'; did you mean 'minimum'?}}
opdef.operator @my::@b(n: int {minimun = 1})
// expected-error @below {{"one" is no valid value of 'minimum'}}
opdef.operator @my::@c(n: int {minimum = "one"})

// -----

irdl.dialect @my {
  irdl.operation @a
  irdl.operation @late
}
// expected-error @below {{'my.a' is defined here, and differently at}}
opdef.operator @my::@a(n: number = 1)
// expected-error @below {{'my.a' is defined here, and differently at}}
opdef.operator @my::@a(n: number = 1.0)
"my.late"() : () -> ()
// expected-error @below {{'my.late' is defined after its first use}}
opdef.operator @my::@late()

// -----

irdl.dialect @my {
  irdl.operation @takes
  irdl.operation @holds
  irdl.operation @typed
  irdl.operation @calls
}
// expected-error @below {{the region must take (i64), but takes (f64)}}
opdef.operator @my::@takes(n: int) rule {
^bb0(%n: f64):
  shapecalc.yield()
}
opdef.operator @my::@holds(n: int) rule {
^bb0(%n: i64):
  %float32 = shapecalc.constant() [value = "float32"] : !shapecalc.string
  %sizes = shapecalc.make_list(%n) : !shapecalc.list<i64>
  %tensor = shapecalc.make_tensor(%sizes, %float32) : !shapecalc.tensor
  // expected-error @below {{a shape region cannot hold this form of 'shapecalc.bind'}}
  shapecalc.bind(%tensor, %sizes)
  // expected-error @below {{a shape region cannot hold this form of 'arith.remsi'}}
  %0 = arith.remsi %n, %n : i64
  %1 = shapecalc.data_dependent() : i64
  // expected-error @below {{a size that depends on the data can only be put into a result's shape}}
  %2 = arith.addi %1, %n : i64
  shapecalc.yield()
}
opdef.operator @my::@typed(n: int) rule {
^bb0(%n: i64):
  // expected-error @below {{shapecalc.length has the form (list<T>) -> i64}}
  %0 = shapecalc.length(%n) : i64
  %sizes = shapecalc.make_list(%n) : !shapecalc.list<i64>
  // expected-error @below {{the step of a slice cannot be 0}}
  %slice = shapecalc.slice(%sizes, %n, %n) [step = 0] : !shapecalc.list<i64>
  // expected-error @below {{the kind must be "sum", "prod", "min" or "max"}}
  %mean = shapecalc.reduce(%sizes) [kind = "mean"] : i64
  %opaque = shapecalc.constant() [value = 0] : !shapecalc.opaque
  // expected-error @below {{tensors and opaque values cannot be compared}}
  %same = shapecalc.equal(%opaque, %opaque) : i1
  %true = arith.constant true
  // expected-error @below {{the message needs one '{}' for each operand after the first}}
  shapecalc.require(%true) [message = "n is {}"]
  // expected-error @below {{missing option 'message'}}
  shapecalc.require(%true)
  // expected-error @below {{unknown option 'mesage'; did you mean 'message'?}}
  shapecalc.require(%true) [mesage = ""]
  shapecalc.yield()
}
opdef.operator @my::@calls(n: int) gradient {
^bb0(%n: i64):
  // expected-error @below {{there is no operator 'ms.tahn'}}
  %0 = opdef.apply(%n) [operator = "ms.tahn"] : !shapecalc.tensor
  // expected-error @below {{'ms.mul' takes 2 arguments, and needs them all}}
  %1 = opdef.apply(%n) [operator = "ms.mul"] : !shapecalc.tensor
  // expected-error @below {{'ms.mul' gives (!shapecalc.tensor)}}
  %2 = opdef.apply(%n, %n) [operator = "ms.mul"] : i64
  // expected-error @below {{must have writes = true}}
  %3 = opdef.apply(%n) [operator = "ms.inplace_relu"] : !shapecalc.tensor
  shapecalc.yield()
}

// -----

irdl.dialect @my {
  irdl.operation @rectify {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(y: %1)
  }
}
opdef.operator @my::@rectify(x: tensor) -> (y: tensor) gradient {
^bb0(%x: !shapecalc.tensor, %out: !shapecalc.tensor, %dout: !shapecalc.tensor):
  // expected-error @below {{'ms.inplace_relu' would write a tensor that the rule is given; clone it}}
  %0 = opdef.apply(%dout) [operator = "ms.inplace_relu", writes = true] : !shapecalc.tensor
  %1 = shapecalc.some(%0) : !shapecalc.optional<!shapecalc.tensor>
  shapecalc.yield(%1)
}
