// RUN: opdialect-opt %s --load %S/Inputs/plugins.py --label=text=seen | filecheck %s
// RUN: not opdialect-opt %s --load %S/Inputs/plugins.py --crash 2>&1 | filecheck %s --check-prefix CRASH
// RUN: not opdialect-opt %s --load %S/Inputs/plugins.py --label --spoil --mlir-print-ir-after-failure 2>&1 | filecheck %s --check-prefix SPOIL
// RUN: echo 2 | opdialect-opt --load %S/Inputs/plugins.py -f marks | filecheck %s --check-prefix MARKS

// CHECK: builtin.module attributes {lab.label = "seen"}
// CHECK: "lab.mark"()

// CRASH: plugins.py:{{[0-9]+}}:9: error: pass 'crash' failed: 'lost'

// SPOIL: IR Dump After Spoil Failed (spoil)
// SPOIL: plugins.mlir:{{[0-9]+}}:3: error:
// SPOIL: note: found after the pass 'spoil'

// MARKS: "lab.mark"()
// MARKS-NEXT: "lab.mark"()
// MARKS-NEXT: }
func.func @f(%x: i32) -> i32 {
  "lab.mark"() : () -> ()
  return %x : i32
}
