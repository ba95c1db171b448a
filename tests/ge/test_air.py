"""`-t air`, read back with our own messages. tests/peers/ge reads it with Netron's."""

import opdialect
from opdialect.backends.air.messages import ModelDef

GRAPH = """
func.func @other() { return }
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
    assert [graph.name for graph in model.graph] == ["main", "other"]
    data, const, mine = nodes = model.graph[0].op
    assert all(node.has_out_attr for node in nodes)
    assert data.name == "a_b" != const.name
    assert (data.input, mine.input) == ([""], ["a_b:0", f"{const.name}:0", "", "a_b:0"])
    assert mine.is_input_const == [False, True, False, False]
    assert model.graph[0].output == [f"{mine.name}:1"]
    assert const.attr[-1].value.t.data == b"\x01\x00\x00\x00\xff\xff\xff\xff"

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
