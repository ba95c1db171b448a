// RUN: opdialect-opt %s --cse | filecheck %s
// RUN: opdialect-opt %s --dce | filecheck %s --check-prefix DCE

!t = tensor<?xf32>
!ids = tensor<3xi64>
!table = tensor<5x2xf32>

// CHECK-LABEL: @equal_calculations
// CHECK-NEXT: %[[FIRST:.*]] = shapecalc.calc {dim(%x, 0)}
// CHECK: "ms.inplace_add_ext"
// CHECK-NEXT: %[[OTHER:.*]] = shapecalc.calc {dim(%x, -1)}
// CHECK-NOT: shapecalc.calc
// CHECK: return %[[FIRST]], %[[FIRST]], %[[OTHER]]
func.func @equal_calculations(%x: !t) -> (i64, i64, i64) {
  %0 = shapecalc.calc(%x) : i64 {
  ^bb0(%a: !shapecalc.tensor):
    %shape = shapecalc.shape(%a) : !shapecalc.list<i64>
    %at = arith.constant 0 : i64
    %size = shapecalc.get(%shape, %at) : i64
    shapecalc.yield(%size)
  }
  %w = "ms.inplace_add_ext"(%x, %x) : (!t, !t) -> !t
  %1 = shapecalc.calc(%x) : i64 {
  ^bb0(%a: !shapecalc.tensor):
    %shape = shapecalc.shape(%a) : !shapecalc.list<i64>
    %at = arith.constant 0 : i64
    %size = shapecalc.get(%shape, %at) : i64
    shapecalc.yield(%size)
  }
  %2 = shapecalc.calc(%x) : i64 {
  ^bb0(%a: !shapecalc.tensor):
    %shape = shapecalc.shape(%a) : !shapecalc.list<i64>
    %at = arith.constant -1 : i64
    %size = shapecalc.get(%shape, %at) : i64
    shapecalc.yield(%size)
  }
  return %0, %1, %2 : i64, i64, i64
}

// The branch may not have run.
// CHECK-LABEL: @after_a_branch
// CHECK: shapecalc.require
// CHECK: shapecalc.require
// CHECK-NOT: shapecalc.require
// CHECK: return
func.func @after_a_branch(%flag: i1, %holds: i1) {
  scf.if %flag {
    shapecalc.calc(%holds) {
    ^bb0(%a: i1):
      shapecalc.require(%a) [message = "no"]
      shapecalc.yield()
    }
  }
  shapecalc.calc(%holds) [origin = "first"] {
  ^bb0(%a: i1):
    shapecalc.require(%a) [message = "no"]
    shapecalc.yield()
  }
  shapecalc.calc(%holds) [origin = "second"] {
  ^bb0(%a: i1):
    shapecalc.require(%a) [message = "no"]
    shapecalc.yield()
  }
  return
}

// DCE-LABEL: @embeddings
// DCE-NEXT: "ms.embedding"(%ids, %table) {max_norm
// DCE-NEXT: return
func.func @embeddings(%ids: !ids, %table: !table) {
  %0 = "ms.embedding"(%ids, %table) : (!ids, !table) -> tensor<3x2xf32>
  %1 = "ms.embedding"(%ids, %table) {max_norm = 1.0} : (!ids, !table) -> tensor<3x2xf32>
  return
}
