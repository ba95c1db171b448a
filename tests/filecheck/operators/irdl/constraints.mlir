// RUN: opdialect-opt %s --verify-diagnostics

irdl.dialect @demo {
  irdl.type @complex {
    %f32 = irdl.is f32
    %f64 = irdl.is f64
    %part = irdl.any_of(%f32, %f64)
    irdl.parameters(part: %part)
  }
  irdl.attribute @unit_of {
    %name = irdl.base "#builtin.string"
    irdl.parameters(name: %name)
  }
  irdl.operation @norm {
    %part = irdl.any
    %complex = irdl.parametric @demo::@complex<%part>
    %unit = irdl.base @unit_of
    irdl.operands(name: %complex)
    irdl.attributes {"unit" = %unit}
    irdl.results(results: %part)
  }
  irdl.operation @pack {
    %integer = irdl.base "!builtin.integer"
    %i32 = irdl.is i32
    %both = irdl.all_of(%integer, %i32)
    %rest = irdl.any
    irdl.operands(first: optional %both, rest: variadic %rest)
  }
  irdl.operation @scope {
    %i32 = irdl.is i32
    %body = irdl.region(%i32) with size 1
    irdl.regions(body: %body)
  }
}

func.func @good(%z: !demo.complex<f32>, %i: i32, %x: f32) {
  %0 = "demo.norm"(%z) {unit = #demo.unit_of<"m">, undeclared} : (!demo.complex<f32>) -> f32
  "demo.pack"() : () -> ()
  "demo.pack"(%i, %x, %x) {operand_segment_sizes = array<i32: 1, 2>} : (i32, f32, f32) -> ()
  "demo.scope"() ({
  ^bb0(%j: i32):
    "test.termop"() : () -> ()
  }) : () -> ()
  func.return
}

func.func @bad(%z: !demo.complex<f32>, %i: i32, %l: i64, %x: f32) {
  // expected-error @below {{result 'results': expected 'f32' but got 'f64'}}
  %0 = "demo.norm"(%z) {unit = #demo.unit_of<"m">} : (!demo.complex<f32>) -> f64
  // expected-error @below {{operand 'name': expected base type 'demo.complex' but got 'f32'}}
  %1 = "demo.norm"(%x) {unit = #demo.unit_of<"m">} : (f32) -> f32
  // expected-error @below {{attribute 'unit': expected base attribute 'demo.unit_of'}}
  %2 = "demo.norm"(%z) {unit = "m"} : (!demo.complex<f32>) -> f32
  // expected-error @below {{attribute 'unit' is expected but not provided}}
  %3 = "demo.norm"(%z) : (!demo.complex<f32>) -> f32
  // expected-error @below {{expected 1 operand (name), got 2}}
  %4 = "demo.norm"(%z, %z) : (!demo.complex<f32>, !demo.complex<f32>) -> f32
  // expected-error @below {{can be split in more than one way}}
  "demo.pack"(%i) : (i32) -> ()
  // expected-error @below {{expected 'i32' but got 'i64'}}
  "demo.pack"(%l) {operand_segment_sizes = array<i32: 1, 0>} : (i64) -> ()
  // expected-error @below {{expected 'f32' but got 'i32'}}
  "demo.pack"(%x, %i) {operand_segment_sizes = array<i32: 0, 2>} : (f32, i32) -> ()
  // expected-error @below {{'first' in 'operand_segment_sizes' must be equal to 0 or 1}}
  "demo.pack"(%i, %i) {operand_segment_sizes = array<i32: 2, 0>} : (i32, i32) -> ()
  // expected-error @below {{adds up to 1, but there are 2 operands}}
  "demo.pack"(%i, %i) {operand_segment_sizes = array<i32: 1, 0>} : (i32, i32) -> ()
  // expected-error @below {{must have 2 elements}}
  "demo.pack"(%i) {operand_segment_sizes = array<i32: 1>} : (i32) -> ()
  // expected-error @below {{must be an array<i32: ...>}}
  "demo.pack"(%i) {operand_segment_sizes = [1, 0]} : (i32) -> ()
  // expected-error @below {{expected 1 region, got 0}}
  "demo.scope"() : () -> ()
  // expected-error @below {{region 'body': expected 1 argument but got 0}}
  "demo.scope"() ({
    "test.termop"() : () -> ()
  }) : () -> ()
  // expected-error @below {{region 'body': expected 1 block but got 0}}
  "demo.scope"() ({}) : () -> ()
  func.return
}

// expected-error @below {{'i8' does not satisfy the constraint; it may be f32, f64}}
func.func private @parameter(!demo.complex<i8>)
