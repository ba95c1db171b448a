"""A use's arguments and result types, after the steps that its stub would take."""

from collections.abc import Sequence
from typing import Any

from opdialect.dialects.ge.conversions import constant
from opdialect.model.definition import Argument, Kind
from opdialect.model.dtypes import INTEGERS
from opdialect.model.spec import TensorSpec
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.rules.sizes import Size
from opdialect.transforms.lower_ge.graph import Graph, Tensor


def prepare(
    graph: Graph, schema: Schema, given: Sequence[Any], declared: Sequence[Any]
) -> tuple[dict[str, Any], list[Any]]:
    """`declared` has the use's SSA results, grouped by port. Promotion may add casts to `graph`."""
    arguments = schema.definition.arguments
    outlines = [*map(_outline, arguments, given)]
    seen_by_rule = schema.calls.inference.prepare(outlines)
    inferred = schema.infer(*outlines) if schema.rule else [None] * len(declared)
    values = {
        argument.name: _converted(graph, argument, value, seen)
        for argument, value, seen in zip(arguments, given, seen_by_rule, strict=True)
    }
    return values, [_result(graph, *both) for both in zip(declared, inferred, strict=True)]


def _outline(argument: Argument, value: Any) -> Any:
    """An argument as `infer` takes it."""
    if type(value) is tuple and argument.is_operand:
        return [_outline(argument, member) for member in value]
    if type(value) is not Tensor:
        return value
    if value.is_plain:
        # Only the kind of a scalar operand matters.
        return 1 if argument.is_operand and isinstance(value.plain, Size) else value.plain
    return value.constant.array() if value.constant and not argument.is_operand else value.spec


def _converted(graph: Graph, argument: Argument, value: Any, seen: Any) -> Any:
    if argument.kind is Kind.TENSOR and value is not None:
        if argument.depth:
            return tuple([_promoted(graph, *both) for both in zip(value, seen, strict=True)])
        return _promoted(graph, value, seen)
    if argument.kind is Kind.VALUE:
        return value
    if type(value) is not Tensor:
        return seen
    stays_tensor = value.is_computed or (argument.kind is Kind.ANY and not value.is_plain)
    return value if stays_tensor else seen


def _promoted(graph: Graph, value: Any, seen: Any) -> Tensor:
    tensor = value if type(value) is Tensor else graph.plain(value)
    if not isinstance(seen.dtype, str):
        return tensor
    if tensor.is_plain and tensor.constant:
        # A scalar may be rounded, but it must not wrap around, overflow or vanish.
        scalar = tensor.plain if seen.dtype in (*INTEGERS, "bool") else float(tensor.plain)
        return graph.constant(constant(scalar, seen.dtype))
    return tensor.cast(seen.dtype)


def _result(graph: Graph, declared: Any, inferred: Any) -> Any:
    if type(declared) is tuple:
        specs = inferred if type(inferred) is list else [None] * len(declared)
        return [_result(graph, *both) for both in zip(declared, specs, strict=True)]
    if declared is None or (spec := spec_of(declared.type)) is None:
        return None
    return Tensor(graph, spec if inferred is None or inferred == spec else _merged(spec, inferred))


def _merged(declared: TensorSpec, inferred: TensorSpec) -> TensorSpec:
    """What the program and the shape rule say together."""
    shape = declared.shape if inferred.shape is None else inferred.shape
    if shape is not None and declared.shape is not None:
        pairs = zip(declared.shape, shape, strict=False)
        shape = tuple([old if isinstance(old, int) or new is None else new for old, new in pairs])
    return TensorSpec.trusted(shape, declared.dtype or inferred.dtype)
