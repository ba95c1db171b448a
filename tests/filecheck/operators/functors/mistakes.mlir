// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

!ints = !shapecalc.list<i64>

shapecalc.functor @pairs(a: list<shape>, b: list<shape>) [scale] {
^bb0(%a: !shapecalc.list<!ints>, %b: !shapecalc.list<!ints>, %scale: f64):
  shapecalc.yield(%a)
}

func.func @calls(%x: tensor<2x3xf32>, %axes: tensor<1xi64>, %f: f64) {
  // expected-error @below {{unknown functor 'reduce_shape'; did you mean 'reduced_shape'?}}
  %0 = shapecalc.calc @reduce_shape(%x) : !ints
  // expected-error @below {{broadcast_gradient_axes: there is no parameter 'shif'; did you mean 'shift'?}}
  %1:2 = shapecalc.calc @broadcast_gradient_axes<shif = 1>(%x, %x) : !ints, !ints
  // expected-error @below {{'shift' must be of type i64, got True}}
  %2:2 = shapecalc.calc @broadcast_gradient_axes<shift = true>(%x, %x) : !ints, !ints
  // expected-error @below {{expected 2 inputs, got 1}}
  %3:2 = shapecalc.calc @broadcast_gradient_axes(%x) : !ints, !ints
  // expected-error @below {{the results must have the types (!shapecalc.list<i64>, !shapecalc.list<i64>)}}
  %4 = shapecalc.calc @broadcast_gradient_axes(%x, %x) : !ints
  // expected-error @below {{'y' needs a tensor or a list<i64>, got f64}}
  %5:2 = shapecalc.calc @broadcast_gradient_axes(%x, %f) : !ints, !ints
  // expected-error @below {{'axes' needs an i64, a list<i64> or a constant int tensor, got tensor<1xi64>}}
  %6:2 = shapecalc.calc @reduced_shape(%x, %axes) : !ints, !ints
  // expected-error @below {{several inputs are tuples, so say which members each one has}}
  %7 = shapecalc.calc @pairs<scale = 1>(%x, %x) : !ints
  // expected-error @below {{'groups' must share 2 operands among 2 inputs}}
  %8 = shapecalc.calc @pairs<scale = 1>(%x, %x) [groups = [2, 1]] : !ints
  // expected-error @below {{parameter 'scale' needs a value}}
  %9 = shapecalc.calc @pairs(%x, %x) [groups = [1, 1]] : !ints
  // expected-error @below {{'x' is no tuple, but has 2 operands}}
  %10:2 = shapecalc.calc @reduced_shape(%x, %x) [groups = [2, 0]] : !ints, !ints
  return
}

// -----

// expected-note @below {{it is first defined here}}
shapecalc.functor @twice() { shapecalc.yield() }
// expected-error @below {{redefinition of symbol '@twice'}}
shapecalc.functor @twice() { shapecalc.yield() }

// expected-error @below {{input 'x' must be one of shape, list<shape>, int}}
shapecalc.functor @kind(x: tensor) {
^bb0(%x: !shapecalc.tensor):
  shapecalc.yield()
}
// expected-error @below {{the functor has two inputs or parameters 'x'}}
shapecalc.functor @names(x: int) [x] {
^bb0(%x: i64, %y: i64):
  shapecalc.yield(%x)
}
// expected-error @below {{the region must take each input and then each parameter}}
shapecalc.functor @count(x: int) { shapecalc.yield() }
// expected-error @below {{a functor yields ints and int lists, or one list of int lists}}
shapecalc.functor @outputs() [f] {
^bb0(%f: f64):
  shapecalc.yield(%f)
}
// expected-error @below {{the default of 'k' is no i64}}
shapecalc.functor @default() [k = "1"] {
^bb0(%k: i64):
  shapecalc.yield(%k)
}
shapecalc.functor @body() {
  // expected-error @below {{a functor has no kernel, so nothing in it depends on data}}
  %0 = shapecalc.data_dependent() : i64
  // expected-error @below {{a shape region cannot hold this form of 'shapecalc.calc'}}
  shapecalc.calc @body()
  shapecalc.yield(%0)
}

func.func @forms(%x: tensor<2xf32>, %n: i64, %narrow: i32) {
  // expected-error @below {{a shape region cannot take i32; use i1, i64 or f64}}
  shapecalc.calc(%narrow) {
  ^bb0(%y: i32):
    shapecalc.yield()
  }
  // expected-error @below {{shapecalc.calc has a functor or a region, not both}}
  shapecalc.calc @twice() { shapecalc.yield() }
  // expected-error @below {{only a call of a functor has 'groups'}}
  shapecalc.calc() [groups = [1]] { shapecalc.yield() }
  // expected-error @below {{the region must take (!shapecalc.tensor), but takes (i64)}}
  shapecalc.calc(%x) {
  ^bb0(%y: i64):
    shapecalc.yield()
  }
  // expected-error @below {{shapecalc.bind has the form (tensor, list<i64>) -> ()}}
  shapecalc.bind(%x, %n)
  return
}

// -----

// expected-error @below {{parameter 'k' is given twice}}
shapecalc.calc @f<k = 1, k = 2>()
