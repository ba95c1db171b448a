// RUN: opdialect-opt %s -t python --split-input-file --verify-diagnostics

func.func private @elsewhere()

func.func @unsupported() {
  // expected-error@+1 {{the python target cannot run 'memref.alloc'}}
  %0 = memref.alloc() : memref<2xf32>
  // expected-error@+1 {{'elsewhere' has no body, so Python cannot call it}}
  func.call @elsewhere() : () -> ()
  return
}

// -----

// expected-error@+1 {{NumPy has no dtype for i7}}
func.func @odd_width(%x: i7) {
  return
}

// -----

// expected-error@+1 {{the python target takes functions of one block}}
func.func @jumps() {
  cf.br ^next
^next:
  return
}

// -----

module @first {
  func.func @f() {
    return
  }
}
module @second {
  // expected-error@+1 {{another module has a function 'f'}}
  func.func @f() {
    return
  }
}

// -----

func.func @deep(%n: index) {
  scf.for %i0 = %n to %n step %n {
  scf.for %i1 = %n to %n step %n {
  scf.for %i2 = %n to %n step %n {
  scf.for %i3 = %n to %n step %n {
  scf.for %i4 = %n to %n step %n {
  scf.for %i5 = %n to %n step %n {
  scf.for %i6 = %n to %n step %n {
  scf.for %i7 = %n to %n step %n {
  scf.for %i8 = %n to %n step %n {
  scf.for %i9 = %n to %n step %n {
  scf.for %i10 = %n to %n step %n {
  scf.for %i11 = %n to %n step %n {
  scf.for %i12 = %n to %n step %n {
  scf.for %i13 = %n to %n step %n {
  scf.for %i14 = %n to %n step %n {
  scf.for %i15 = %n to %n step %n {
  scf.for %i16 = %n to %n step %n {
  scf.for %i17 = %n to %n step %n { // expected-error {{Python cannot nest more than 17 loops}}
  }}}}}}}}}}}}}}}}}}
  return
}
