"""The nodes that hold graphs: `cond`, `while_loop`, and the wrappers for no-grad and autocast."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Region, SSAValue

from opdialect.dialects.shapecalc.types import LITERAL_TYPES
from opdialect.frontends.torch.graphs import GraphReader, Node, NodeReader
from opdialect.frontends.torch.records import damaged
from opdialect.frontends.torch.scalars import inputs_of, truth_of
from opdialect.frontends.torch.uses import apply
from opdialect.model.conversions import convert
from opdialect.model.dtypes import COMPLEXES, FLOATS
from opdialect.model.errors import OperatorError
from opdialect.operators.operations import cast_op
from opdialect.operators.tensor_types import spec_of
from opdialect.rules.constants import constant_op


def as_value(reader: GraphReader, value: Any) -> SSAValue:
    if isinstance(value, SSAValue):
        return value
    if type(value) not in (bool, int, float):
        raise OperatorError(f"a graph gives {value!r}, which is neither a tensor nor a number")
    number = convert("a result", value, "number")
    return reader.add(constant_op(number, LITERAL_TYPES[type(number)])).results[0]


def _as_types(
    reader: GraphReader, values: Sequence[Any], types: Sequence[Attribute]
) -> list[SSAValue]:
    def as_type(value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        found, wanted = spec_of(value.type), spec_of(type)
        if not (found and wanted and found.dtype == wanted.dtype):
            raise damaged(f"a graph gives a {value.type} where a {type} is needed")
        return reader.add(cast_op(value, type)).results[0]

    if len(values) != len(types):
        raise damaged(f"a graph gives {len(values)} values where {len(types)} are needed")
    return [as_type(as_value(reader, each), type) for each, type in zip(values, types, strict=True)]


def _listed(operands: Any) -> tuple[Any, ...]:
    if not isinstance(operands, tuple):
        raise damaged("the operands of a subgraph must be a list")
    return operands


def _read_cond(reader: GraphReader, node: Node) -> Sequence[SSAValue | None]:
    predicate, *graphs, operands = inputs_of(node, 4)
    condition = truth_of(reader, predicate)
    types = [reader.type(output) for output in node.outputs if output.name]
    regions = []
    for graph in graphs:
        branch = reader.inside(graph, Block())
        pairs = zip(branch.read(_listed(operands)), node.outputs, strict=False)
        yielded = [value for value, output in pairs if output.name]
        branch.add(scf.YieldOp(*_as_types(branch, yielded, types)))
        regions.append(Region(branch.block))
    results = iter(reader.add(scf.IfOp(condition, types, *regions)).results)
    return [next(results) if output.name else None for output in node.outputs]


def _read_while_loop(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    test_graph, body_graph, initial, others = inputs_of(node, 4)
    types = [*map(reader.type, node.outputs)]
    test = reader.inside(test_graph, Block(arg_types=types))
    goes_on = next(iter(test.read([*test.block.args, *_listed(others)])), None)
    test.add(scf.ConditionOp(truth_of(test, goes_on), *test.block.args))
    body = reader.inside(body_graph, Block(arg_types=types))
    body.add(scf.YieldOp(*_as_types(body, body.read([*body.block.args, *others]), types)))
    operands = _as_types(reader, _listed(initial), types)
    return reader.add(scf.WhileOp(operands, types, Region(test.block), Region(body.block))).results


def _read_grad_mode(reader: GraphReader, node: Node) -> Sequence[Any]:
    is_enabled, graph = inputs_of(node, 2)
    operands = node.inputs[2:]
    results = reader.inside(graph).read(operands)

    given = {each for each in operands if isinstance(each, SSAValue)}

    def detached(value: Any) -> Any:
        spec = spec_of(value.type) if isinstance(value, SSAValue) else None
        has_gradient = spec and spec.dtype in (*FLOATS, *COMPLEXES) and value not in given
        return apply(reader, "detach", value.type, value) if has_gradient else value

    return results if is_enabled else [*map(detached, results)]


def _read_autocast(reader: GraphReader, node: Node) -> Sequence[Any]:
    _device, _dtype, is_enabled, _caches, graph = inputs_of(node, 5)
    # A block that turns autocast off may be for another device, and then the outer one holds.
    inner = replace(reader.inside(graph), is_autocast=reader.is_autocast or bool(is_enabled))
    return inner.read(node.inputs[5:])


READERS: dict[str, NodeReader] = {
    "cond": _read_cond,
    "while_loop": _read_while_loop,
    "wrap_with_set_grad_enabled": _read_grad_mode,
    "wrap_with_autocast": _read_autocast,
}
"""By their names in `torch.ops.higher_order`."""
