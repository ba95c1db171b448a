"""Checks one use of an operator against its definition."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.dialects.shapecalc.types import ListType, kind_type
from opdialect.model.conversions import accept, check_tensor
from opdialect.model.definition import Argument, Port, Result
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.model.kinds import Kind
from opdialect.model.validation import RESERVED_ATTRIBUTES
from opdialect.model.vocabulary import Tensor
from opdialect.operators.partial_values import spec_of_tensor, value_of_type
from opdialect.operators.tensor_types import scalar_class, spec_of, spec_text
from opdialect.operators.type_variables import disagreements
from opdialect.rules.facts import Facts
from opdialect.rules.partial import Items, Unsized, equal
from opdialect.rules.sizes import fresh

if TYPE_CHECKING:
    from opdialect.operators.operator import Schema

_ALWAYS_ALLOWED = (*RESERVED_ATTRIBUTES, "no_need_constant_folding", "io_format")
"""The last two are MindSpore's marks for the lowering to GraphEngine."""


def problems(schema: "Schema", op: Operation) -> list[str]:
    found: list[str] = []
    try:
        found += _signature_problems(schema, op)
        if not found and (schema.rule is not None or not schema.is_plain):
            found += _argument_problems(schema, op)
            found += disagreements(_labelled_tensors(schema, op))
            if not found:
                found += result_problems(schema, op, schema.arguments_of(op), value_of_type)
    except OperatorError as error:
        found.append(str(error))
    return found


def _signature_problems(schema: "Schema", op: Operation) -> Iterator[str]:
    form, regions = schema.form, schema.definition.regions
    if op.successors:
        yield "an operator has no successors"
    if op.properties and op.name == schema.definition.op_name:
        yield "arguments are attributes, written {...}, not properties, written <{...}>"
    if len(op.regions) != len(regions) and not any(region.depth for region in regions):
        yield f"expected {counted(len(regions), 'region')}, got {len(op.regions)}"
    if schema.signature is not None:
        operands = form.operands.split(form.static_operands(op), op.attributes)
        results = form.results.split(tuple(op.results), op.attributes)
        yield from schema.signature.mismatches(op, operands, results, schema.is_plain)


def _labelled_tensors(schema: "Schema", op: Operation) -> Iterator[tuple[Port, Attribute]]:
    form = schema.form
    for layout, values in ((form.operands, form.static_operands(op)), (form.results, op.results)):
        if any(port.labels for port in layout.ports):
            for port, group in zip(layout.ports, layout.split(values, op.attributes), strict=True):
                yield from ((port, value.type) for value in group)


def _argument_problems(schema: "Schema", op: Operation) -> Iterator[str]:
    """What only the IR can get wrong; inference then checks what any call can."""
    known = schema.form.attributes
    for name, attribute in op.attributes.items():
        if (argument := known.get(name)) is None:
            # As in MLIR, a name with a dot belongs to some dialect and not to the operation.
            if name not in _ALWAYS_ALLOWED and "." not in name and not schema.is_plain:
                yield f"unknown attribute '{name}'{suggest(name, known)}"
        elif (
            argument.kind is Kind.FLOAT
            and isinstance(attribute, IntegerAttr)
            and not argument.casts
        ):
            yield f"'{name}' must be a float, got the integer {attribute.value.data}"


def result_problems(
    schema: "Schema", op: Operation, given: list[Any], value_of: Callable[[SSAValue], Any]
) -> Iterator[str]:
    try:
        expected = schema.calls.result_values(given, value_of)
    except OperatorError as error:
        yield from [*_attribute_problems(schema, given)] or [str(error)]
        return
    declared = schema.form.results_of(op)
    for result, values, inferred in zip(schema.definition.results, declared, expected, strict=True):
        if values is None or result.kind is not Kind.TENSOR:
            yield from _kind_problems(result, values)
            continue
        if not result.depth:
            values, inferred = (values,), (inferred,)
        elif isinstance(inferred, Unsized):
            inferred = [inferred.item(at) for at in range(len(values))]
        if len(values) != len(inferred):
            yield f"'{result.name}' has {counted(len(inferred), 'tensor')}, not {len(values)}"
            continue
        for value, tensor in zip(values, inferred, strict=True):
            if problem := _tensor_problem(result, value, tensor):
                yield problem


def _attribute_problems(schema: "Schema", given: list[Any]) -> Iterator[str]:
    """Inference stops at the first bad attribute; this names them all."""
    for argument, value in zip(schema.definition.arguments, given, strict=True):
        if not argument.is_operand and not isinstance(value, SSAValue):
            try:
                accept(argument, value)
            except OperatorError as error:
                yield str(error)


def _kind_problems(result: Result, value: SSAValue | None) -> Iterator[str]:
    if value is not None and result.kind is not Kind.VALUE and not fits_kind(result, value.type):
        yield f"result '{result.name}' must be a {result.type_name}, got {value.type}"


def fits_kind(port: Argument | Result, type: Attribute) -> bool:
    """Whether an SSA value of `type` can stand for a port that is no tensor."""
    if port.kind is Kind.ANY or type == kind_type(port.kind, port.depth, port.optional):
        return True
    if type == kind_type(port.kind, port.depth) or ("tensor" in port.casts and spec_of(type)):
        return True
    takes_scalar = not port.depth or (
        isinstance(port, Argument) and (port.handler or port.kind in port.accepted_casts)
    )
    if isinstance(type, ListType):
        return port.depth == 1 and scalar_class(type.element) in port.kind.python_types
    return bool(takes_scalar) and scalar_class(type) in port.kind.python_types


def _tensor_problem(result: Result, value: SSAValue, inferred: Tensor | None) -> str | None:
    if (declared := spec_of(value.type)) is None:
        return f"result '{result.name}' must be a tensor, got {value.type}"
    shape, dtype = declared.key
    check_tensor(result, dtype, None if shape is None else len(shape))
    if inferred is None or (inferred.shape == shape and inferred.dtype == dtype):
        return None
    if not contradicts(value_of_type(value), inferred):
        return None
    expected = spec_text(spec_of_tensor(inferred))
    return f"result '{result.name}' is {value.type}, but the shape rule gives {expected}"


def contradicts(left: Tensor, right: Tensor) -> bool:
    """Whether no tensor could be both."""
    if isinstance(left.dtype, str) and isinstance(right.dtype, str) and left.dtype != right.dtype:
        return True
    return not Facts().assume(equal(_partial_shape(left), _partial_shape(right)))


def _partial_shape(tensor: Tensor) -> Items:
    """A compiled rule gives None for a size that depends on the data."""
    if not isinstance(tensor.shape, tuple):
        return tensor.shape
    return tuple([fresh() if size is None else size for size in tensor.shape])
