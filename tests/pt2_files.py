"""Writes small `.pt2` files without PyTorch. tests/peers/torch checks that PyTorch loads them."""

import json
import zipfile

import numpy as np

DTYPES = {"int64": 5, "float32": 7, "bool": 12, "bfloat16": 13}
CPU = {"type": "cpu", "index": None}
LEAF = {"type": None, "context": None, "children_spec": []}


def symbol(name):
    return f"Symbol('{name}', positive=True, integer=True)"


def size(size):
    if isinstance(size, int):
        return {"as_int": size}
    text = symbol(size) if size.isidentifier() else size
    return {"as_expr": {"expr_str": text, "hint": {"as_int": 4}}}


def meta(shape, dtype="float32", strides=None, offset=0):
    example = [each if isinstance(each, int) else 4 for each in shape]
    strides = strides or [int(np.prod(example[at + 1 :])) for at in range(len(shape))]
    return {
        "dtype": DTYPES[dtype],
        "sizes": [*map(size, shape)],
        "requires_grad": False,
        "device": CPU,
        "strides": [*map(size, strides)],
        "storage_offset": size(offset),
        "layout": 7,
    }


def argument(value):
    """A dict is spelled out already."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list) and value and isinstance(value[0], dict) and "as_tensor" in value[0]:
        return {"as_tensors": [each["as_tensor"] for each in value]}
    if isinstance(value, list):
        members = [each["as_sym_int"] if isinstance(each, dict) else size(each) for each in value]
        return {"as_sym_ints": members}
    kinds = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}
    return {"as_none": True} if value is None else {kinds[type(value)]: value}


def container(type, context, children):
    return {"type": f"builtins.{type}", "context": context, "children_spec": children}


class Graph:
    def __init__(self, prefix="v"):
        self.prefix = prefix
        self.inputs, self.nodes, self.tensors, self.numbers = [], [], {}, {}

    def tensor(self, name, shape, dtype="float32"):
        self.tensors[name] = meta(shape, dtype)
        return {"as_tensor": {"name": name}}

    def input(self, name, shape, dtype="float32"):
        self.inputs.append(self.tensor(name, shape, dtype))
        return self.inputs[-1]

    def node(self, target, inputs, output, line=None):
        """`inputs` holds pairs of a name and a value."""
        trace = f'File "net.py", line {line}, in forward\n    x = f(x)'
        self.nodes.append(
            {
                "target": target,
                "inputs": [
                    {"name": name, "arg": argument(each), "kind": 1} for name, each in inputs
                ],
                "outputs": [output],
                "metadata": {} if line is None else {"stack_trace": trace},
                "name": self.next_name,
            }
        )
        return output

    @property
    def next_name(self):
        return f"{self.prefix}{len(self.nodes)}"

    def call(self, operator, shape, dtype="float32", /, line=None, **inputs):
        output = self.tensor(self.next_name, shape, dtype)
        return self.node(f"torch.ops.{operator}", inputs.items(), output, line)

    def number(self, target, formula, /, **inputs):
        self.numbers[self.next_name] = size(formula)
        return self.node(target, inputs.items(), {"as_sym_int": {"as_name": self.next_name}})

    def record(self, *outputs):
        return {
            "inputs": self.inputs,
            "outputs": [*outputs],
            "nodes": self.nodes,
            "tensor_values": self.tensors,
            "sym_int_values": self.numbers,
            "sym_bool_values": {},
        }

    def subgraph(self, *outputs):
        return {"as_graph": {"name": self.prefix, "graph": self.record(*outputs)}}


class Model(Graph):
    def __init__(self, ranges=None, guards=()):
        super().__init__()
        self.ranges, self.guards = ranges or {}, [*guards]
        self.specs, self.names, self.config, self.data = [], [], {}, {}

    def input(self, name, shape, dtype="float32"):
        value = super().input(name, shape, dtype)
        self.specs.append({"user_input": {"arg": value}})
        self.names.append(name)
        return value

    def weight(self, name, array):
        """Weights come before the inputs."""
        value = super().input(f"b_{name}", array.shape, array.dtype.name)
        details = {"arg": value["as_tensor"], "buffer_name": name, "persistent": True}
        self.specs.append({"buffer": details})
        self.config[name] = {
            "path_name": f"weight_{len(self.data)}",
            "is_param": False,
            "use_pickle": False,
            "tensor_meta": meta(array.shape, array.dtype.name),
        }
        self.data[f"data/weights/weight_{len(self.data)}"] = array.tobytes()
        return value

    def entries(self, *outputs):
        """By their paths, as bytes or as what goes into JSON."""
        arguments = [
            container("tuple", "null", [LEAF] * len(self.names)),
            container("dict", "[]", []),
        ]
        call = {
            "inputs": [],
            "outputs": [],
            "in_spec": json.dumps([1, container("tuple", "null", arguments)]),
            "out_spec": json.dumps([1, container("tuple", "null", [LEAF] * len(outputs))]),
            "forward_arg_names": self.names,
        }
        results = [{"user_output": {"arg": each}} for each in outputs]
        program = {
            "graph_module": {
                "graph": self.record(*outputs),
                "signature": {"input_specs": self.specs, "output_specs": results},
                "module_call_graph": [{"fqn": "", "signature": call}],
            },
            "opset_version": {"aten": 10},
            "range_constraints": {
                name: {"min_val": low, "max_val": high} for name, (low, high) in self.ranges.items()
            },
            "schema_version": {"major": 8, "minor": 20},
            "verifiers": ["TRAINING"],
            "guards_code": self.guards,
        }
        entries = {
            "models/model.json": program,
            "data/weights/model_weights_config.json": {"config": self.config},
            "data/constants/model_constants_config.json": {"config": {}},
        }
        return {
            **json.loads(json.dumps(entries)),
            **self.data,
            "data/sample_inputs/model.pt": b"",
            "archive_format": b"pt2",
            "archive_version": b"0",
            ".data/version": b"6\n",
        }


def write(path, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(
                f"net/{name}", content if type(content) is bytes else json.dumps(content)
            )
    return path


TABLE = np.random.default_rng(0).normal(size=(64, 8)).astype("float32")


def language_model():
    """An embedding, causal attention, GELU and a tied head, with a flat result."""
    model = Model({"s0": (2, None), "s1": (2, 16)}, ["L['ids'].size()[1] != 13"])
    table, ids = model.weight("table", TABLE), model.input("ids", ["s0", "s1"], "int64")
    shape, count = ["s0", "s1", 8], f"Mul({symbol('s0')}, {symbol('s1')})"
    x = model.call("aten.embedding.default", shape, line=3, weight=table, indices=ids)
    seen = model.call(
        "aten.scaled_dot_product_attention.default",
        shape,
        line=4,
        **dict.fromkeys(("query", "key", "value"), x),
        attn_mask=None,
        dropout_p=0.0,
        is_causal=True,
    )
    x = model.call("aten.add_.Tensor", shape, line=4, self=seen, other=1)
    x = model.call("aten.gelu.default", shape, line=5, self=x)
    batch, length = (
        model.number("torch.ops.aten.sym_size.int", f"s{at}", self=ids, dim=at) for at in (0, 1)
    )
    rows = model.number("_operator.mul", count, a=batch, b=length)
    x = model.call("aten.view.default", [count, 8], line=6, self=x, size=[rows, -1])
    return model.entries(model.call("aten.linear.default", [count, 64], input=x, weight=table))


def branching_model():
    """`cond` on data, a written buffer, None among indices, and an operator of a user's."""
    model = Model({"s0": (0, None)})
    total, picks = (
        model.weight("total", np.ones(3, "float32")),
        model.weight("picks", np.array([2, 0])),
    )
    x = model.input("x", ["s0", 3])
    step = model.call("aten.sum.dim_IntList", [3], self=x, dim=[0])
    total = model.call("aten.add_.Tensor", [3], self=total, other=step)
    whole = model.call("aten.sum.default", [], self=total)
    test = model.call("aten.gt.Scalar", [], "bool", self=whole, other=10)
    branches = []
    for name, operator in (("then", "my.scale.default"), ("otherwise", "aten.neg.default")):
        graph = Graph(name)
        branches.append(
            graph.subgraph(graph.call(operator, ["s0", 3], self=graph.input("y", ["s0", 3])))
        )
    inputs = [("", each) for each in (test, *branches, [x])]
    x = model.node("torch.ops.higher_order.cond", inputs, model.tensor("chosen", ["s0", 3]))
    indices = {"as_optional_tensors": [{"as_none": True}, picks]}
    return model.entries(model.call("aten.index.Tensor", ["s0", 2], self=x, indices=indices))
