"""Writes nodes and constants into a graph or a function, and keeps the names of values apart."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    TensorProto,
    defs,
    helper,
    numpy_helper,
)
from xdsl.ir import SSAValue

from opdialect.backends.onnx.operators import Operators
from opdialect.model import onnx
from opdialect.model.definition import Argument, Definition
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.onnx import Role, role_of
from opdialect.operators.operator import Schema
from opdialect.runtime.numpy.dtypes import numpy_dtype

_ATTRIBUTE_TYPES = {
    **dict.fromkeys((Kind.INT, Kind.BOOL, Kind.DTYPE), (AttributeProto.INT, AttributeProto.INTS)),
    **dict.fromkeys((Kind.FLOAT, Kind.NUMBER), (AttributeProto.FLOAT, AttributeProto.FLOATS)),
    Kind.STRING: (AttributeProto.STRING, AttributeProto.STRINGS),
    Kind.TENSOR: (AttributeProto.TENSOR, AttributeProto.TENSORS),
}
"""For one value, and for a list."""


@dataclass(frozen=True)
class Named:
    """A value of the graph."""

    name: str
    constant: np.ndarray | None = None


@dataclass(frozen=True)
class Reference:
    """In a function, one of its own attributes."""

    argument: Argument


class Names:
    """ONNX wants them to differ even between a graph and its subgraphs."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}__{self._counts[wanted]}"
        self._counts[name] = 0
        return name

    def of(self, value: SSAValue) -> str:
        return self.claim(onnx.name_from(value.name_hint or "") or "_value")


class NodeWriter:
    def __init__(self, operators: Operators, target: GraphProto | FunctionProto) -> None:
        self.operators = operators
        self.target = target
        self.names = Names()
        self._node_names = Names()
        self.constant_sizes: list[int] = []
        """In bytes, also of those in subgraphs."""

    def into(self, subgraph: GraphProto) -> "NodeWriter":
        inner = copy(self)
        inner.target = subgraph
        return inner

    def add(
        self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], name: str = ""
    ) -> NodeProto:
        node = self.target.node.add(op_type=op_type, input=inputs, output=outputs)
        if name:
            node.name = self._node_names.claim(name)
        return node

    def constant(self, array: np.ndarray, name: str) -> Named:
        self.constant_sizes.append(array.nbytes)
        tensor = numpy_helper.from_array(array, name)
        if isinstance(self.target, GraphProto):
            self.target.initializer.append(tensor)
        else:
            self.add("Constant", [], [name]).attribute.append(
                helper.make_attribute("value", tensor)
            )
        return Named(name, array)

    def use(
        self, schema: Schema, given: Sequence[Any], outputs: Sequence[str], name: str = ""
    ) -> None:
        """`given` has a `Named`, a `Reference` or a plain value for each argument."""
        domain, op_type = self.operators.name_of(schema)
        names = (argument.name for argument in schema.definition.arguments)
        arguments = dict(zip(names, given, strict=True))
        definition = self.operators.in_opset(schema.definition, arguments)
        dtype = arguments.get(Role.INPUT_DTYPE) if not domain else None
        inputs: list[str] = []
        attributes: list[AttributeProto] = []
        for argument in definition.arguments:
            value, role = arguments.get(argument.name, argument.default), role_of(argument)
            if role is Role.INPUT:
                members = value if argument.is_operand and argument.depth else (value,)
                inputs += [self._input(definition, argument, each, dtype) for each in members or ()]
            # Only ONNX's own operators have defaults that a runtime knows.
            is_implied = value is None or (not domain and not _differs(value, argument.default))
            if role is Role.ATTRIBUTE and not is_implied:
                attributes.append(_attribute(argument, value))
        node = self.add(op_type, _trimmed(inputs), _trimmed(outputs), name)
        node.attribute.extend(attributes)
        if domain:
            node.domain = domain

    def _input(
        self, definition: Definition, argument: Argument, value: Any, dtype: str | None
    ) -> str:
        if value is None or isinstance(value, Named):
            return value.name if value else ""
        name = self.names.claim(f"_{argument.name}")
        if isinstance(value, Reference):
            attribute = _attribute(value.argument, value)
            attribute.name = f"value_{AttributeProto.AttributeType.Name(attribute.type).lower()}"
            self.add("Constant", [], [name]).attribute.append(attribute)
            return name
        dtype = dtype or _input_dtype(definition, argument, value)
        return self.constant(np.array(value, numpy_dtype(dtype)), name).name


def _differs(value: Any, default: Any) -> bool:
    return isinstance(value, Named | Reference) or value != default


def _trimmed(names: Sequence[str]) -> Sequence[str]:
    """Without the absent ones at the end."""
    count = len(names)
    while count and not names[count - 1]:
        count -= 1
    return names[:count]


def _input_dtype(definition: Definition, argument: Argument, value: Any) -> str:
    """For numbers where ONNX wants a tensor: the usual dtype of their kind, if it allows that."""
    first = next(iter(value), 0) if isinstance(value, tuple) else value
    is_float = isinstance(first, float) or argument.kind is Kind.FLOAT
    usual = "bool" if isinstance(first, bool) else "float32" if is_float else "int64"
    if standard := onnx.standard_operator(definition):
        (input,) = (
            each for each in defs.get_schema(*standard).inputs if each.name == argument.name
        )
        allowed = [dtype for type, dtype in onnx.TENSOR_TYPES.items() if type in input.types]
        return usual if usual in allowed else allowed[0]
    return usual


def _attribute(argument: Argument, value: Any) -> AttributeProto:
    name = argument.name
    types = _ATTRIBUTE_TYPES.get(argument.kind) or _ATTRIBUTE_TYPES.get(argument.kind.base)
    if types is None or argument.depth > 1:
        raise OperatorError(f"ONNX has no attribute for '{name}', a {argument.type_name}")
    if isinstance(value, Reference):
        type = types[argument.depth]
        return AttributeProto(name=name, type=type, ref_attr_name=value.argument.name)
    if isinstance(value, Named):
        if value.constant is None:
            raise OperatorError(f"'{name}' is an attribute in ONNX, so it must be a constant")
        if argument.kind is Kind.TENSOR:
            tensor: TensorProto = numpy_helper.from_array(value.constant)
            return helper.make_attribute(name, tensor)
        value = tuple(value.constant.ravel().tolist()) if argument.depth else value.constant.item()
    if argument.depth and not isinstance(value, tuple):
        value = (value,)
    spelled = [_spelled(argument, each) for each in (value if argument.depth else (value,))]
    if argument.depth:
        return helper.make_attribute(name, spelled, attr_type=types[1])
    return helper.make_attribute(name, spelled[0])


def _spelled(argument: Argument, value: Any) -> int | float | str:
    if argument.kind is Kind.DTYPE:
        return dtype_number(value)
    if argument.kind is Kind.FLOAT or (argument.kind is Kind.NUMBER and argument.depth):
        return float(value)
    return int(value) if isinstance(value, bool) else value


def dtype_number(dtype: str) -> int:
    if dtype not in onnx.DTYPE_NUMBERS:
        raise OperatorError(f"ONNX has no element type for {dtype}")
    return onnx.DTYPE_NUMBERS[dtype]
