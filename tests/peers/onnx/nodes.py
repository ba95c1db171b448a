"""Models of one node, for tables of cases."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

import opdialect

SIZES = {"n": 2, "c": 3, "h": 7, "w": 10, "t": 40}


@dataclass
class Fed:
    """An input of the graph. Any other input of a node is a constant."""

    dims: tuple
    dtype: str
    low: float
    high: float
    choices: tuple = ()

    def drawn(self, random):
        shape = [SIZES.get(dim, dim) for dim in self.dims]
        if self.choices:
            return random.choice(np.array(self.choices, self.dtype), shape)
        values = random.uniform(self.low, self.high, shape)
        return np.asarray(values if "float" in self.dtype else np.floor(values), self.dtype)


def fed(*dims, dtype="float32", low=-1, high=1):
    return Fed(dims, dtype, low, high)


def ints(*dims, low=-3, high=3, dtype="int64"):
    return Fed(dims, dtype, low, high)


def among(choices, *dims, dtype="float32"):
    return Fed(dims, dtype, 0, 0, choices)


def floats(*values):
    return np.float32(values)


@dataclass
class Node:
    op_type: str
    opset: int
    inputs: tuple
    outputs: int
    has_formulas: bool
    attributes: dict

    def __str__(self):
        return f"{self.op_type}{self.opset}"

    def built(self, folder):
        """The model, the module that it is read as, and inputs for both."""
        random = np.random.default_rng(0)
        names = ["" if each is None else f"x{at}" for at, each in enumerate(self.inputs)]
        declared, constants, arrays = [], [], []
        for name, each in zip(names, self.inputs, strict=True):
            if isinstance(each, Fed):
                element = helper.np_dtype_to_tensor_dtype(np.dtype(each.dtype))
                declared.append(helper.make_tensor_value_info(name, element, each.dims))
                arrays.append(each.drawn(random))
            elif each is not None:
                constants.append(numpy_helper.from_array(np.asarray(each), name))
        results = [onnx.ValueInfoProto(name=f"y{at}") for at in range(self.outputs)]
        only = helper.make_node(self.op_type, names, [y.name for y in results], **self.attributes)
        graph = helper.make_graph([only], "main", declared, results, constants)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        onnx.save(model, folder / "model.onnx")
        return model, opdialect.read(folder / "model.onnx"), arrays


def node(op_type, opset, *inputs, outputs=1, has_formulas=True, **attributes):
    return Node(op_type, opset, inputs, outputs, has_formulas, attributes)
