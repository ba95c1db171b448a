"""The `def` line of a stub, with its keywords, defaults and annotations, for any kind of tensor."""

from typing import NamedTuple

from xdsl.ir import Attribute

from opdialect.backends.python import scalars
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.types import LITERAL_TYPES, NUMBER, TENSOR, Form
from opdialect.model.definition import ABSENT
from opdialect.model.kinds import NUMBER_KINDS, Kind
from opdialect.model.python_text import python_identifiers

_RESULT_TYPES = {type: cls.__name__ for cls, type in LITERAL_TYPES.items()} | {NUMBER: "float"}


class HostTypes(NamedTuple):
    """How a module spells the types of one framework."""

    tensor: str
    tensor_list: str
    """Of a result."""
    dtype: str | None = None
    """By default whatever NumPy takes for one."""


def parameters_of(stub: pyboost.StubOp) -> dict[pyboost.ArgumentOp, str]:
    arguments = stub.steps(pyboost.ArgumentOp)
    return dict(zip(arguments, python_identifiers(op.keyword for op in arguments), strict=True))


def late_required(stub: pyboost.StubOp) -> list[pyboost.ArgumentOp]:
    """Python has no required parameter after one with a default, so these get a sentinel."""
    arguments = stub.steps(pyboost.ArgumentOp)
    defaulted = [op.position for op in arguments if op.default is not ABSENT]
    first = min(defaulted, default=len(arguments))
    return [op for op in arguments if op.default is ABSENT and op.position > first]


def write_signature(
    function: FunctionSource, stub: pyboost.StubOp, name: str, types: HostTypes
) -> None:
    module, parameters, late = function.module, parameters_of(stub), late_required(stub)
    converts = {op.argument: op for op in stub.steps(pyboost.ConvertOp)}
    declarations = []
    for op, parameter in parameters.items():
        declaration = f"{parameter}: {_parameter_annotation(module, converts.get(op), types)}"
        if op in late:
            declaration += f" = {module.refer('arguments.REQUIRED')}"
        elif op.default is not ABSENT:
            declaration += f" = {module.literal(op.default)}"
        declarations.append(declaration)
    if renamed := {op.keyword: each for op, each in parameters.items() if op.keyword != each}:
        function.add(f"@{module.call('arguments.also_keywords', renamed)}")
    returned = [*stub.body.ops][-1].operand_types
    function.signature(
        name, declarations, [_result_annotation(module, type, types) for type in returned]
    )


def _parameter_annotation(
    module: ModuleSource, convert: pyboost.ConvertOp | None, types: HostTypes
) -> str:
    if convert is None:
        return module.refer("Any")
    form, kind = Form.of(convert.results[0].type), Kind(convert.kind)
    is_tensor = form.element == TENSOR
    if is_tensor:
        element = types.tensor
    elif kind is Kind.DTYPE and types.dtype:
        element = types.dtype
    else:
        element = scalars.annotation(module, kind)
    options = [_nested(module, element, form.depth)]
    if not form.depth:
        if is_tensor and not NUMBER_KINDS.isdisjoint(convert.casts):
            options.append(module.refer("float"))
    elif not is_tensor:
        is_handled = isinstance(convert.operands[0].owner, pyboost.HandleOp)
        if is_handled or kind in convert.casts:
            options.append(element)
    if form.optional:
        options.append("None")
    return " | ".join(options)


def _result_annotation(module: ModuleSource, type: Attribute, types: HostTypes) -> str:
    form = Form.of(type)
    if form.element == TENSOR:
        nested = types.tensor_list if form.depth else types.tensor
    else:
        nested = _nested(module, module.refer(_RESULT_TYPES.get(form.element, "Any")), form.depth)
    return f"{nested} | None" if form.optional else nested


def _nested(module: ModuleSource, element: str, depth: int) -> str:
    for _ in range(depth):
        element = f"{module.refer('Sequence')}[{element}]"
    return element
