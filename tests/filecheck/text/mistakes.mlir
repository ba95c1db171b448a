// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

// One run finds them all, and the users of a broken operation are not blamed for it.
func.func @many(%a: i32, %t: tensor<2xf32>) -> i32 {
  // expected-error @below {{unknown operation 'arith.mulli'; did you mean 'arith.muli'?}}
  %0 = arith.mulli %a, %a : i32
  // expected-error @below {{unknown operation 'ms.reluu'; did you mean 'ms.relu'?}}
  %1 = "ms.reluu"(%t) : (tensor<2xf32>) -> tensor<2xf32>
  // expected-error @below {{use of undefined value %nowhere}}
  %2 = arith.addi %0, %nowhere : i32
  // expected-error @below {{')' expected}}
  %3 = "arith.addi"(%2, %a : (i32, i32) -> i32
  // expected-error @below {{this string has no closing quote}}
  %4 = "test.op"(%3) {s = "a string this long would keep a backtracking lexer busy for years} : (i32) -> i32
  // expected-error @below {{unknown escape in a string}}
  %5 = "test.op"(%4) {s = "C:\path"} : (i32) -> i32
  // expected-error @below {{%a has type i32, but is used as f32}}
  %6 = arith.addf %a, %a : f32
  // expected-error @below {{type expected}}
  %7 = "test.op"(%5) : (i32) ->
  // expected-error @below {{%a is already defined}}
  %a = arith.constant 1 : i32
  // expected-error @below {{arith.constant has 1 result, not 2}}
  %8, %9 = arith.constant 1 : i32
  // expected-error @below {{out of range for type i8}}
  %10 = arith.constant 300 : i8
  // expected-error @below {{write this operation in generic form: "ms.relu"(...)}}
  %11 = ms.relu %t : tensor<2xf32>
  // expected-error @below {{call of undefined function '@mny'; did you mean 'many'?}}
  func.call @mny() : () -> ()
  return %7 : i32
}

// -----

// A function that cannot be read is skipped whole, and calls of it are not doubted.
// expected-error @below {{')' expected}}
func.func @broken(%a: i32 -> i32 {
  return %a : i32
}
func.func @caller(%a: i32) -> i32 {
  %0 = func.call @broken(%a) : (i32) -> i32
  // expected-error @below {{use of undefined value %later}}
  return %later : i32
}
func.func @other(%later: i32) {
  return
}

// -----

func.func @unclosed() {
  return // expected-error {{expected an operation or '}', found the end of the file}}

// -----

} // expected-error {{expected an operation, found '}'}}

// -----

// expected-error @+1 {{the file's constants pass the limit of 256 MiB}}
%0 = arith.constant dense<1.0> : tensor<100000x100000xf32>
// expected-error @+1 {{the file's constants pass the limit of 256 MiB}}
%1 = arith.constant dense<"0x0000803F"> : tensor<100000x100000xf32>
// expected-error @+1 {{these bits do not fit in f16}}
%2 = arith.constant dense<0x7F800000> : tensor<2xf16>
// expected-error @+1 {{expected a constant between '<' and '>'}}
%3 = arith.constant dense 1.0 : tensor<2xf32>
// expected-error @+1 {{integers are limited to 16,777,215 bits}}
%4 = arith.constant 1 : i99999999999999
// expected-error @+1 {{this dimension does not fit in 64 bits}}
%5 = "test.op"() : () -> tensor<99999999999999999999xf32>

// -----

// expected-error @below {{write a number with the digits 0 to 9}}
func.func private @superscript(tensor<2x³xf32>)
