"""Ports that must have one dtype without being promoted to it, as in GraphEngine's schemas."""

from collections.abc import Iterable, Iterator

from xdsl.ir import Attribute

from opdialect.model.definition import Port, Value
from opdialect.operators.tensor_types import spec_of

TYPE_VARIABLE_LABEL = "type_var"
"""Ports that have the same value for this label have one dtype."""


def disagreements(tensors: Iterable[tuple[Port, Attribute]]) -> Iterator[str]:
    bound: dict[Value, tuple[str, str]] = {}
    for port, type in tensors:
        variable = dict(port.labels).get(TYPE_VARIABLE_LABEL)
        if variable and (spec := spec_of(type)) and spec.dtype:
            first, dtype = bound.setdefault(variable, (port.name, spec.dtype))
            if spec.dtype != dtype:
                yield f"'{port.name}' is {spec.dtype}, but must be {dtype} as '{first}' is"
