// RUN: opdialect-opt %s --split-input-file --verify-diagnostics -t markdown | filecheck %s

irdl.dialect @my {
  irdl.operation @rows {
    %0 = irdl.any
    %1 = irdl.any
    irdl.operands(x: %0)
    irdl.results(out: %1)
  }
}

opdef.operator @my::@rows(
  x: tensor {dtypes = ["float32"], ranks = [2], written, doc = "a | b\0A<script>"},
  mode: enum? = "a`b" {choices = ["a`b", "*"]}
) -> (out: tensor) attributes {
  aliases = ["_rows_"],
  doc = "# x_1 *y* [z](u) `<kept>` &\0A\0A1. one\0A\0A  ```\0A  code"
} rule {
^bb0(%x: !shapecalc.tensor, %mode: !shapecalc.optional<!shapecalc.string>):
  %shape = shapecalc.shape(%x) : !shapecalc.list<i64>
  %zero = arith.constant 0 : i64
  %rows = shapecalc.get(%shape, %zero) : i64
  %some = arith.cmpi sgt, %rows, %zero : i64
  shapecalc.require(%some, %rows) [message = "x has {} rows"]
  %sizes = shapecalc.make_list(%rows) : !shapecalc.list<i64>
  %dtype = shapecalc.dtype(%x) : !shapecalc.string
  %out = shapecalc.make_tensor(%sizes, %dtype) : !shapecalc.tensor
  shapecalc.yield(%out)
}

// CHECK:      # The `my` dialect
// CHECK:      ## `rows`
// CHECK:      rows(x: tensor, mode: enum? = 'a`b') -> (out: tensor)
// CHECK:      \# x_1 \*y\* \[z\](u) `<kept>` &amp;
// CHECK:      1\. one
// CHECK:      ````text
// CHECK-NEXT: ```
// CHECK-NEXT: code
// CHECK-NEXT: ````
// CHECK:      - `x`: Dtype float32; rank 2. a \| b &lt;script&gt;
// CHECK-NEXT: - `mode`: One of `` a`b ``, `*`.
// CHECK-NEXT: - Effects: writes `x` in place
// CHECK-NEXT: - Aliases: `_rows_`
// CHECK:      Shape rule:
// CHECK:      rows = x.shape[0]
// CHECK-NEXT: require(rows > 0, f'x has {rows} rows')
// CHECK-NEXT: return Tensor((rows,), x.dtype)

// -----

irdl.dialect @plain {
  irdl.operation @same {
    %type = irdl.is f32
    irdl.operands(x: %type)
    irdl.results(y: %type)
  }
}

// CHECK:      ## `same`
// CHECK:      - Effects: unknown
// CHECK:      Constraints in IRDL:
// CHECK:        %type = irdl.is f32

// -----

// expected-error @unknown {{the input defines no operators}}
