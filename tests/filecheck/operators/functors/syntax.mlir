// RUN: opdialect-opt %s | opdialect-opt --print-op-generic | opdialect-opt | filecheck %s

// CHECK: shapecalc.functor @pad(x: shape, "gr\C3\B6\C3\9Fe": list<int>) [fill = 1, mode] {
shapecalc.functor @pad(x: shape, "größe": list<int>) [fill = 1, mode] {
^bb0(%x: !shapecalc.list<i64>, %more: !shapecalc.list<i64>, %fill: i64, %mode: !shapecalc.string):
  %0 = shapecalc.concat(%x, %more) : !shapecalc.list<i64>
  shapecalc.yield(%0, %fill)
}

func.func @calls(%x: tensor<?x3xf32>, %n: i64) {
  // CHECK: shapecalc.calc @pad<mode = "a\22b">(%x, %n, %n) [groups = [1, 2]] : !shapecalc.list<i64>, i64
  %0, %1 = shapecalc.calc @pad<mode = "a\22b">(%x, %n, %n) [groups = [1, 2]] : !shapecalc.list<i64>, i64
  // A varying number of outputs is one list, or as many results as there turn out to be.
  // CHECK: shapecalc.calc @concat_offsets(%x, %x, %n) : !shapecalc.list<!shapecalc.list<i64>>
  %2 = shapecalc.calc @concat_offsets(%x, %x, %n) : !shapecalc.list<!shapecalc.list<i64>>
  %3, %4 = shapecalc.calc @concat_offsets(%x, %x, %n) : !shapecalc.list<i64>, !shapecalc.list<i64>
  // CHECK: {held = #shapecalc.functor<@pad<fill = 2, mode = "">>}
  "test.op"() {held = #shapecalc.functor<@pad<fill = 2, mode = "">>} : () -> ()
  return
}
