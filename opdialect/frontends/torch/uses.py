"""A node as the use of an operator."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute, SSAValue

from opdialect.frontends.torch.graphs import GraphReader, Node
from opdialect.model import aten
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import FLOATS
from opdialect.model.errors import OperatorError, counted
from opdialect.model.kinds import Kind
from opdialect.model.nests import flatten
from opdialect.model.spec import TensorSpec
from opdialect.operators.operations import is_tensor
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import scalar_class, spec_of, type_of


def read_use(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    schema = reader.model.operators.schema(node.target)
    keywords = _keywords(schema.definition, node)
    if schema.definition.dialect == aten.DIALECT:
        schema = _meant(reader, schema, keywords)
        keywords = aten.without_nones(schema.definition, keywords)
    given = schema.bind((), keywords)
    types = _result_types(reader, schema, node)
    return _use(reader, schema, given, types)


def apply(reader: GraphReader, overload: str, type: Attribute, *arguments: Any) -> SSAValue:
    """A use of one of ATen's operators that no node stands for."""
    schema = reader.model.operators.of_aten(overload)
    assert schema is not None
    return reader.add(schema.build(arguments, result_types=[type])).results[0]


def as_tensor(value: Any) -> SSAValue:
    if not _is_tensor(value):
        raise OperatorError("it needs a tensor where it has something else")
    return value


def _is_tensor(value: Any) -> bool:
    return isinstance(value, SSAValue) and is_tensor(value)


def _number_class(value: Any) -> type | None:
    cls = scalar_class(value.type) if isinstance(value, SSAValue) else type(value)
    return cls if cls in (bool, int, float) else None


def _keywords(definition: Definition, node: Node) -> Mapping[str, Any]:
    """A user's definition may name its arguments otherwise than PyTorch's does."""
    names = [argument.name for argument in definition.arguments]
    count = node.positional_count
    if definition.dialect == aten.DIALECT or set(node.names) <= set(names):
        return node.keywords
    if count > len(names):
        raise OperatorError(f"'{definition.name}' takes {counted(len(names), 'argument')}")
    return dict(zip([*names[:count], *node.names[count:]], node.inputs, strict=True))


def _meant(reader: GraphReader, schema: Schema, keywords: Mapping[str, Any]) -> Schema:
    if _number_class(keywords.get("other")) is None:
        return schema
    twin = aten.scalar_twin(aten.overload_of(schema.definition))
    return reader.model.operators.of_aten(twin) or schema


def _result_types(reader: GraphReader, schema: Schema, node: Node) -> list[Any]:
    definition, results = schema.definition, schema.definition.results
    outputs = node.outputs if results else [each for each in node.outputs if each.name]
    lists = sum(result.depth for result in results)
    spare = len(outputs) - len(results) + lists
    if lists > 1 or spare < 0 or (spare and not lists):
        raise OperatorError(
            f"'{definition.name}' has {counted(len(results), 'result')}, "
            f"but the node has {len(outputs)}"
        )
    has_rule = schema.is_composite or schema.rule is not None
    stored = (reader.type(output, has_rule) for output in outputs)
    types = [
        [next(stored) for _ in range(spare)] if each.depth else next(stored) for each in results
    ]
    for result, entry in zip(results, types, strict=True):
        if any((result.kind is Kind.TENSOR) != bool(spec_of(each)) for each in flatten([entry])):
            raise OperatorError(
                f"'{definition.name}' must give a {result.kind} for '{result.name}'"
            )
    return types


def _use(
    reader: GraphReader, schema: Schema, given: Sequence[Any], types: Sequence[Any]
) -> Sequence[SSAValue]:
    arguments = schema.definition.arguments
    given = [
        _operand(reader, argument, value) for argument, value in zip(arguments, given, strict=True)
    ]
    if reader.is_autocast and (dtype := _autocast_dtype(schema, given, types)):
        given = [
            value if argument.written else _cast(reader, value, dtype)
            for argument, value in zip(arguments, given, strict=True)
        ]
    return reader.add(schema.build(given, result_types=types)).results


def _operand(reader: GraphReader, argument: Argument, value: Any) -> Any:
    """`value` in a form that an operation can hold."""
    is_computed = any(isinstance(each, SSAValue) for each in flatten([value]))
    if argument.kind is not Kind.TENSOR:
        return reader.list_of(value) if is_computed and type(value) is tuple else value
    if (cls := _number_class(value)) is None or argument.depth:
        for each in flatten([value]):
            if not (_is_tensor(each) or (each is None and not argument.depth)):
                raise OperatorError(f"'{argument.name}' must be a {argument.type_name}")
        return value
    dtype = {bool: "bool", int: "int64", float: "float64"}[cls]
    return apply(reader, "scalar_tensor", type_of(TensorSpec((), dtype)), value, dtype)


def _autocast_dtype(schema: Schema, given: Sequence[Any], types: Sequence[Any]) -> str | None:
    """The dtype to which autocast has cast the floats of a call, if it has.

    The graph holds no such cast. But autocast gives all floats one dtype, which the result then
    has, so a cast shows as a stored dtype that the operands do not lead to.
    """
    stored = next((spec_of(each) for each in flatten(list(types))), None)
    if stored is None or stored.dtype not in FLOATS:
        return None
    try:
        found = next(iter(flatten(schema.calls.result_types(given, None))), None)
    except OperatorError:
        return stored.dtype
    plain = found and spec_of(found)
    return stored.dtype if plain and plain.dtype not in (None, stored.dtype) else None


def _cast(reader: GraphReader, value: Any, dtype: str) -> Any:
    if type(value) is tuple:
        return tuple([_cast(reader, each, dtype) for each in value])
    spec = spec_of(value.type) if isinstance(value, SSAValue) else None
    # Autocast leaves float64 alone.
    if spec is None or spec.dtype not in FLOATS or spec.dtype in (dtype, "float64"):
        return value
    cast = TensorSpec.trusted(spec.shape, dtype, spec.named_bounds)
    return apply(reader, "_to_copy", reader.type_for(cast), value, dtype)
