// RUN: opdialect-opt %s --lower-ge -t air --verify-diagnostics
// RUN: opdialect-opt %s -p 'lower-ge{function=second}' | filecheck %s

// CHECK-NOT: @main
// CHECK: func.func @second
// CHECK-NOT: @main
func.func @main() {
  return
}

// expected-error @below {{GE would load only the first of the graphs @main, @second}}
func.func @second() {
  return
}
