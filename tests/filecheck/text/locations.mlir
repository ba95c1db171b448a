// RUN: not opdialect-opt %s 2>&1 | filecheck %s

#early = loc("early.py":2:3 to 4:5)
func.func @f(%x: i32 loc("a.py":1), %y: i32 loc(#late)) {
  // CHECK-DAG: columns.py:4:8: error: invalid cast opcode for cast from i32 to i64
  %0 = llvm.trunc %x : i32 to i64 loc("columns.py":4:8 to :9)
  // CHECK-DAG: early.py:2:3: error:
  %1 = llvm.trunc %x : i32 to i64 loc(#early)
  // CHECK-DAG: line.py:7:0: error:
  %2 = llvm.trunc %x : i32 to i64 loc("line.py":7)
  // CHECK-DAG: locations.mlir:12:3: error:
  %3 = llvm.zext %x : i32 to i8 loc(fused<{by = "cse"}>["a.py":1, callsite("f"(#early) at #late)])
  return loc(fused<"nothing">[])
} loc(#late)
  #late=loc("late.py":1:1 to :2)
