// RUN: opdialect-opt %s --split-input-file --verify-diagnostics

func.func @cycle(%a: i32) {
  // expected-error @below {{operand 0 does not dominate this use}}
  %0 = arith.addi %1, %a : i32
  // expected-note @below {{operand 0 is defined here}}
  %1 = arith.addi %0, %a : i32
  // expected-error @below {{operand 1 does not dominate this use}}
  %2 = arith.addi %a, %2 : i32
  return
}

func.func @escape(%c: i1) {
  // expected-error @below {{operand 0 does not dominate this use}}
  "test.op"(%inner) : (i32) -> ()
  scf.if %c {
    %inner = arith.constant 1 : i32
  }
  return
}

func.func @diamond(%c: i1) -> i32 {
  %entry = arith.constant 0 : i32
  cf.cond_br %c, ^left, ^right
^left:
  %left = arith.constant 1 : i32
  cf.br ^join
^right:
  cf.br ^join
^join:
  // expected-error @below {{operand 1 does not dominate this use}}
  %sum = arith.addi %entry, %left : i32
  return %sum : i32
}

// Blocks dominate by the flow of control, whatever their order in the text.
func.func @loop(%c: i1) -> i32 {
  cf.br ^head
^exit:
  return %value : i32
^head:
  %value = arith.constant 1 : i32
  cf.cond_br %c, ^head, ^exit
^unreachable:
  return %value : i32
}

// -----

%outer = arith.constant 1 : i32
func.func @isolated() -> i32 {
  // expected-error @below {{operand 0 is defined outside 'func.func', which is isolated}}
  return %outer : i32
}

// -----

// expected-note @below {{it is first defined here}}
func.func private @f(i32) -> i32
// expected-error @below {{redefinition of symbol '@f'}}
func.func private @f()
module @inner {
  func.func private @f()
}

func.func @calls(%i: i32, %x: f32) {
  %0 = func.call @f(%i) : (i32) -> i32
  // expected-error @below {{operand 0 of '@f' has type i32, not f32}}
  %1 = func.call @f(%x) : (f32) -> i32
  // expected-error @below {{'@f' has 1 result, but the call has 0}}
  func.call @f(%i) : (i32) -> ()
  // expected-error @below {{'@inner' is not a function}}
  func.call @inner() : () -> ()
  return
}

// -----

func.func @unterminated() {
  // expected-error @below {{a block of 'func.func' must end in a terminator}}
  %0 = arith.constant 1 : i32
}

// expected-error @below {{'func.func' has an empty block, which needs a terminator}}
func.func @empty(%a: i32) {
}

func.func @early() {
  // expected-error @below {{'test.op' branches, so it must end its block}}
  "test.op"() [^next] : () -> ()
  // expected-error @above {{Expected 0 successors}}
  return
^next:
  return
}

// Each operation is checked, also after one with the same signature has passed or failed.
func.func @own_checks(%a: i32, %x: f32) -> i32 {
  %0 = "arith.addi"(%a, %a) : (i32, i32) -> i32
  // expected-error-re @below {{operand {{.*}} does not verify}}
  %1 = "arith.addi"(%a, %x) : (i32, f32) -> i32
  // expected-error-re @below {{operand {{.*}} does not verify}}
  %2 = "arith.addi"(%a, %x) : (i32, f32) -> i32
  return %x : f32
  // expected-error @above {{same types as the function output}}
}
