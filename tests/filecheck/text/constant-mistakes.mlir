// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{constants of f80 are not supported}}
%0 = arith.constant 0.1 : f80
// expected-error @below {{constants of f128 are not supported}}
%1 = arith.constant dense<1.0> : tensor<2xf128>
// expected-error @below {{constants of i128 are not supported}}
%2 = arith.constant dense<1> : tensor<2xi128>
// expected-error @below {{dense arrays of f80 are not supported}}
"test.op"() {a = array<f80: 1.0>} : () -> ()
// expected-error @below {{distinct attributes are not supported}}
"test.op"() {a = distinct[0]<1>} : () -> ()
// expected-error @below {{this has 5 bytes, but 1 element of f32 must have 4}}
%3 = arith.constant dense<"0x0000803F00"> : tensor<1xf32>
// expected-error @below {{this has 3 bytes, but 9 bools must have 2 with a bit each, or 9 with a byte each}}
%4 = arith.constant dense<"0x010101"> : tensor<9xi1>
// expected-error @below {{expected '0x' and then two hex digits for each byte}}
%5 = arith.constant dense<"1234"> : tensor<1xi8>
// expected-error @below {{expected an element of type i8}}
%6 = arith.constant dense<(1.5,2.5)> : tensor<1xcomplex<i8>>
// expected-error @below {{256 is out of range for i8}}
%7 = arith.constant dense<256> : tensor<1xi8>
// expected-error @below {{these bits do not fit in f16}}
%8 = arith.constant dense<0x10000> : tensor<1xf16>
// expected-error @below {{these elements have the shape [1], not [2]}}
%9 = arith.constant dense<[1]> : tensor<2xi8>
// expected-error @below {{the members of this list differ in shape}}
%10 = arith.constant dense<[[1], [1, 2]]> : tensor<2x2xi8>
// expected-error @below {{the index [4] is outside the shape [4]}}
%11 = arith.constant sparse<[[4]], [1]> : tensor<4xi8>
// expected-error @below {{expected a list of indices with 2 numbers each}}
%12 = arith.constant sparse<[[1]], [1]> : tensor<4x4xi8>
// expected-error @below {{the file's constants pass the limit of 256 MiB}}
%13 = arith.constant sparse<> : tensor<100000x100000xi8>
// expected-error @below {{a constant needs a type with a static shape}}
%14 = arith.constant dense<1> : tensor<?xi8>

// -----

// expected-error @below {{a resource starts with its alignment, a power of two in four bytes}}
{-# dialect_resources: {builtin: {w: "0x0300000001"}} #-}

// -----

// expected-error @below {{the resource 'w' is given twice}}
{-# dialect_resources: {builtin: {w: "0x0100000001", w: "0x0100000002"}} #-}
