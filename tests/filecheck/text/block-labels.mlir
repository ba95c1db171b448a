// RUN: opdialect-opt %s | filecheck %s

// A label may be a number, and is then not the block that has `bb` before that number.
func.func @f(%c: i1) {
  cf.cond_br %c, ^1, ^bb1
^bb1:
  return
^1:
  cf.br ^bb1
}

// CHECK:      cf.cond_br %c, ^[[NUMBER:bb[0-9]+]], ^[[WORD:bb[0-9]+]]
// CHECK-NEXT: ^[[WORD]]:
// CHECK-NEXT:   func.return
// CHECK-NEXT: ^[[NUMBER]]:
// CHECK-NEXT:   cf.br ^[[WORD]]
