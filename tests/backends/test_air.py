"""`-t air`, read back with our own messages. tests/peers/ge reads it with Netron's."""

import random
import re

import opdialect
from opdialect.backends.air.messages import ModelDef, OpDef
from opdialect.diagnostics import DiagnosticError
from opdialect.dialects.ge.conversions import CONVERSIONS

ROUNDS = 200

GRAPH = """
func.func @main(%x: tensor<?x3x4x4xf16>) -> tensor<*xi32> {
  %0 = ge.node "Data"(x = %x) {index = Int 0} named "a:b" -> (y : tensor<?x3x4x4xf16>)
  %1 = ge.node "Const"() {value = Tensor<int32, [2], [1, -1]>} named "a_b" -> (y : tensor<2xi32>)
  %2, %3 = ge.node "Mine"(x = [%0, %1], gap = none, last = %0) {
    zero = Int 0, off = Bool false, text = String "é", dtype = Type "int32",
    dtypes = ListType ["int16"], empty = ListFloat [], rows = ListListInt [[], [1]]
  } format NHWC custom -> (y : [tensor<f32>, tensor<*xi32>])
  return %3 : tensor<*xi32>
}
"""


def test_a_graph():
    context = opdialect.new_context()
    model = ModelDef.FromString(opdialect.emit(opdialect.parse(GRAPH, context), "air", context))
    assert [graph.name for graph in model.graph] == ["main"]
    data, const, mine = nodes = [*map(OpDef.FromString, model.graph[0].op)]
    assert all(node.has_out_attr for node in nodes)
    assert data.name == "a_b" != const.name
    assert (data.input, mine.input) == ([""], ["a_b:0", f"{const.name}:0", "", "a_b:0"])
    assert mine.is_input_const == [False, True, False, False]
    assert model.graph[0].output == [f"{mine.name}:1"]
    assert const.attr[0].value.t.data == b"\x01\x00\x00\x00\xff\xff\xff\xff"

    descriptors = [*mine.input_desc, *mine.output_desc]
    assert [(each.dtype, [*each.shape.dim], each.layout) for each in descriptors] == [
        (2, [-1, 3, 4, 4], "NHWC"),
        (7, [2], "ND"),
        (0, [], "FORMAT_RESERVED"),
        (2, [-1, 3, 4, 4], "NHWC"),
        (1, [], "ND"),
        (7, [-2], "NHWC"),
    ]
    attributes = {entry.key: entry.value for entry in mine.attr}
    assert attributes["_input_name_key"].list.s == [b"x0", b"x1", b"gap", b"last"]
    assert attributes["__dynamic_output_y_cnt"].i == 2
    assert [attributes[name].WhichOneof("value") for name in ("zero", "off")] == ["i", "b"]
    assert attributes["text"].s == "é".encode()
    # An attribute numbers int32 as 3, where a descriptor has 7.
    assert (attributes["dtype"].dt, attributes["dtypes"].list.dt) == (3, [6])
    assert attributes["empty"].list.val_type == 3
    assert [[*row.list_i] for row in attributes["rows"].list_list_int.list_list_i] == [[], [1]]


ADAPTED = """
ge.adapter "ms.sum_ext" to "Sum"(x = cast(input, result), axes = tensor(dim, "int32"))
  {keep = int64(keepdim), pads = padded(dim, 4, 1), kind = enum(1, ["a", "b"]), t = dtype(input)}
  -> (y) ignoring (dtype)
func.func @main(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %0 = "ms.sum_ext"(%x) {dim = array<i64: 0>} : (tensor<2x3xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
"""


def exports(text):
    """Anything but a `DiagnosticError` fails the test."""
    context = opdialect.new_context()
    try:
        module = opdialect.parse(text, context)
        opdialect.run_passes(module, "lower-ge", context)
        return bool(opdialect.emit(module, "air", context))
    except DiagnosticError:
        return False


def test_any_conversion_of_any_values_is_exported_or_refused():
    draw = random.Random(5)
    atoms = ["input", "dim", "keepdim", "dtype", "result", "none", "0", "-1", "0.5", "[]", "true"]
    atoms += ["[[1], [2]]", '"NHWC"', '["a"]', "[1.5, 2]", "1.0e999", "9" * 30, '"int8"']

    def expression(depth):
        if not depth or draw.random() < 0.2:
            return draw.choice(atoms)
        operands = (expression(depth - 1) for _ in range(draw.choice([1, 1, 2])))
        return f"{draw.choice([*CONVERSIONS])}({', '.join(operands)})"

    places = ['tensor(dim, "int32")', "int64(keepdim)"]
    texts = (ADAPTED.replace(draw.choice(places), expression(2)) for _ in range(ROUNDS))
    assert exports(ADAPTED)
    assert 0 < sum(map(exports, texts)) < ROUNDS


def test_a_damaged_graph_is_exported_or_refused():
    draw = random.Random(6)
    pieces = ["", "none", "[", "]", "%0", "%x", "-1", '""', "1.5", "i1", "Tensor", "[]"]

    def damaged():
        words = re.findall(r"[%\w]+|\W", GRAPH)
        words[draw.randrange(len(words))] = draw.choice(pieces)
        return "".join(words)

    assert 0 < sum(exports(damaged()) for _ in range(ROUNDS)) < ROUNDS
