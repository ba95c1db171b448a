"""A `Constant` node as an `arith.constant`."""

from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto, NodeProto, numpy_helper
from onnx.helper import get_attribute_value
from xdsl.ir import SSAValue

from opdialect.frontends.onnx.graphs import GraphReader
from opdialect.frontends.onnx.nodes import Attributes, Inputs
from opdialect.model.errors import OperatorError

_DTYPES = {
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
}


def read_constant(
    reader: GraphReader, node: NodeProto, inputs: Inputs, attributes: Attributes
) -> Sequence[SSAValue]:
    if inputs or len(attributes) != 1 or len(node.output) != 1:
        raise OperatorError("a Constant has one attribute, one output and no input")
    ((name, attribute),) = attributes.items()
    if attribute.type == AttributeProto.TENSOR:
        tensor = attribute.t
    elif attribute.type in _DTYPES:
        array = np.array(get_attribute_value(attribute), _DTYPES[attribute.type])
        tensor = numpy_helper.from_array(array)
    else:
        raise OperatorError(f"a Constant with a '{name}' is not supported")
    return [reader.constant(tensor, node.output[0])]
