"""Which tensors of a program may share memory, and which of them may be written.

Note "isolated writes". To operators a tensor is memory, which some of them write in place. To
`arith`, `tensor` and the other upstream dialects it is a value, so xDSL merges, hoists and folds
their operations freely. Both views hold as long as those operations neither make nor read memory
that is written. `transforms.isolate_writes` puts a clone wherever one does.

Every command loads this module, so it knows `arith` and `scf` by name: they are slow to import.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue, Use
from xdsl.traits import IsTerminator, RecursiveMemoryEffect, is_side_effect_free
from xdsl.utils.exceptions import VerifyException

from opdialect.operators.interface import Interface
from opdialect.operators.operations import (
    interface_of,
    is_tensor,
    is_tensor_cast,
    program_operations,
)
from opdialect.operators.uses import members_of

Flow = tuple[SSAValue, SSAValue]
"""A source, and a target that may be the source or a view of it."""

Graph = Mapping[SSAValue, Sequence[SSAValue]]


def written_operands(schema: Interface, op: Operation) -> list[SSAValue]:
    declared = schema.definition.arguments
    if not (written := [argument.name for argument in declared if argument.written]):
        return []
    arguments = dict(zip((each.name for each in declared), schema.arguments_of(op), strict=True))
    return _operands_named(schema, op, written) if schema.definition.may_write(arguments) else []


def viewed_operands(schema: Interface, op: Operation) -> list[SSAValue]:
    """The operands whose memory every result may share."""
    view = schema.definition.effects.view
    return _operands_named(schema, op, [view] if view else [])


def inplace_results(schema: Interface, op: Operation) -> Iterator[Flow]:
    """Each operand that the operator gives back, with the result that it is."""
    for port, entry in zip(schema.definition.results, schema.form.results_of(op), strict=True):
        if port.inplace:
            written = _operands_named(schema, op, [port.inplace])
            yield from zip(written, ssa_values(entry), strict=False)


def ssa_values(entry: object) -> list[SSAValue]:
    """Those of one argument or result, which may also be a list, a literal or absent."""
    return [member for member in members_of(entry) if isinstance(member, SSAValue)]


def _operands_named(schema: Interface, op: Operation, names: Sequence[str]) -> list[SSAValue]:
    if not names:
        return []
    given = zip(schema.definition.arguments, schema.arguments_of(op), strict=True)
    entries = [entry for argument, entry in given if argument.name in names]
    return [value for entry in entries for value in ssa_values(entry)]


def passed_on(op: Operation) -> Iterator[Flow]:
    """The tensors that an operation, which is no operator and no call, hands on without a copy."""
    if is_tensor_cast(op):
        yield op.operands[0], op.results[0]
    elif _chooses_a_tensor(op):
        yield from product(op.operands[1:], op.results)
    else:
        yield from (flow for flow in _control_flow(op) if all(map(is_tensor, flow)))


def _control_flow(op: Operation) -> Iterator[Flow]:
    for successor in op.successors:
        yield from product(op.operands, successor.args)
    for targets in _receivers(op):
        # Bounds and conditions come before the operands that are handed on.
        yield from zip(op.operands[::-1], targets[::-1], strict=False)


def _receivers(op: Operation) -> list[Sequence[SSAValue]]:
    """The values that a loop, or the terminator of a region, hands its last operands to."""
    parent = op.parent_op()
    if op.name == "scf.condition" and parent is not None and parent.name == "scf.while":
        _, after = parent.regions
        return [after.block.args, parent.results]
    is_yield = op.has_trait(IsTerminator, value_if_unregistered=False) and not op.successors
    owner = parent if is_yield and parent is not None else op
    if owner.name == "scf.while":
        before, _ = owner.regions
        return [before.block.args]
    if owner.name in ("scf.for", "affine.for"):
        return [owner.regions[0].block.args[1:], owner.results]
    return [owner.results] if is_yield else []


def _chooses_a_tensor(op: Operation) -> bool:
    """With a tensor as its condition, `arith.select` chooses elements, and makes a new tensor."""
    return op.name == "arith.select" and is_tensor(op.results[0]) and not is_tensor(op.operands[0])


def _takes_tensors_as_values(op: Operation) -> bool:
    """See the note "isolated writes"."""
    is_control_flow = op.has_trait(IsTerminator) or op.has_trait(RecursiveMemoryEffect)
    only_passes_on = is_control_flow or is_tensor_cast(op) or _chooses_a_tensor(op)
    if only_passes_on or op.name == "tensor.dim":
        return False
    # xDSL leaves a few `arith` operations without the trait that MLIR gives them.
    return op.dialect_name() == "arith" or is_side_effect_free(op)


def _reachable(starts: Iterable[SSAValue], graph: Graph) -> dict[SSAValue, None]:
    """An ordered set, so that what is done for its members is done in the same order each time."""
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for value in graph.get(pending.pop(), ()):
            if value not in found:
                found[value] = None
                pending.append(value)
    return found


class Hazards(NamedTuple):
    """The places at which writes are not isolated."""

    results: list[OpResult]
    """Results of value operations that may be written."""
    reads: list[Use]
    """Operands of value operations that may change."""


class Aliases:
    """Of the program inside `root`, whatever the order of its operations and its calls' contexts.

    It takes linear time, and for a program without writes only one look at each operation.
    """

    def __init__(
        self,
        root: Operation,
        schema_of: Callable[[Operation], Interface | None],
        also_written: Sequence[SSAValue] = (),
    ) -> None:
        self._also_written = also_written
        self._root = root
        self._schema_of = schema_of

    @cached_property
    def written(self) -> dict[SSAValue, None]:
        """The tensors that are written, and all whose memory those may use."""
        is_writer = cache(_writes_arguments)
        operands = [*self._also_written]
        for op in program_operations(self._root):
            if (schema := self._schema_of(op)) is not None and is_writer(schema):
                operands += filter(is_tensor, written_operands(schema, op))
        return _reachable(operands, self._sources) if operands else {}

    @cached_property
    def changing(self) -> dict[SSAValue, None]:
        """The tensors whose elements a write may change."""
        if not self.written:
            return {}
        # Whoever calls a function from outside may give it one array for several arguments.
        functions = dict.fromkeys(filter(None, map(_function_taking, self.written)))
        arguments = [each for function in functions for each in function.args if is_tensor(each)]
        return _reachable([*self.written, *arguments], self._targets)

    @cached_property
    def escaping(self) -> dict[SSAValue, None]:
        """The tensors whose memory may leave their function, as a result or as an argument."""
        operations = program_operations(self._root)
        exits = [op for op in operations if isinstance(op, func.ReturnOp | func.CallOp)]
        return _reachable([operand for op in exits for operand in op.operands], self._sources)

    @cached_property
    def deciding_views(self) -> dict[SSAValue, None]:
        """The tensors whose layout may decide whether a write shows through a view.

        A reshape copies what it cannot view, and operators hand the order of their operands'
        elements on to their results.
        """
        views = [
            value
            for value in self.changing
            if isinstance(value, OpResult)
            and (schema := self._schema_of(value.op))
            and schema.definition.effects.view
        ]
        if not views:
            return {}
        edges = [(target, source) for source, target in self._flows]
        for op in program_operations(self._root):
            edges += product(op.results, filter(is_tensor, op.operands))
        return _reachable(views, _graph(edges))

    def hazards(self) -> Hazards:
        results = [
            value
            for value in self.written
            if isinstance(value, OpResult) and _takes_tensors_as_values(value.op)
        ]
        uses = (use for value in self.changing for use in value.uses)
        return Hazards(results, [use for use in uses if _takes_tensors_as_values(use.operation)])

    @cached_property
    def _sources(self) -> Graph:
        return _graph((target, source) for source, target in self._flows)

    @cached_property
    def _targets(self) -> Graph:
        return _graph(self._flows)

    @cached_property
    def _flows(self) -> list[Flow]:
        flows: list[Flow] = []
        calls: list[func.CallOp] = []
        functions: dict[str, list[func.FuncOp]] = defaultdict(list)
        for op in program_operations(self._root):
            if (schema := self._schema_of(op)) is not None:
                flows += product(viewed_operands(schema, op), op.results)
                flows += inplace_results(schema, op)
            elif isinstance(op, func.CallOp):
                calls.append(op)
            elif isinstance(op, func.FuncOp) and op.body.blocks:
                functions[op.sym_name.data].append(op)
            else:
                flows += passed_on(op)
        for call in calls:
            for callee in functions[call.callee.root_reference.data]:
                flows += (flow for flow in _call_flows(call, callee) if is_tensor(flow[0]))
        return flows


def _call_flows(call: func.CallOp, callee: func.FuncOp) -> Iterator[Flow]:
    yield from zip(call.operands, callee.args, strict=False)
    for block in callee.body.blocks:
        if isinstance(block.last_op, func.ReturnOp):
            yield from zip(block.last_op.operands, call.results, strict=False)


def _function_taking(value: SSAValue) -> func.FuncOp | None:
    is_in_entry_block = isinstance(value, BlockArgument) and value.block.prev_block is None
    parent = value.owner.parent_op()
    return parent if is_in_entry_block and isinstance(parent, func.FuncOp) else None


def _graph(edges: Iterable[Flow]) -> Graph:
    graph: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    for start, end in edges:
        graph[start].append(end)
    return graph


def verify_isolation(writer: Operation) -> None:
    """Refuses a program whose writes are not isolated. Its first writer checks for all of them."""
    root = writer.get_toplevel_object()
    earlier = filter(None, map(interface_of, _operations_before(writer)))
    if not isinstance(root, Operation) or any(map(_writes_arguments, earlier)):
        return
    results, reads = Aliases(root, interface_of).hazards()
    if results:
        problem = f"the result of '{results[0].op.name}' is written in place"
    elif reads:
        problem = f"'{reads[0].operation.name}' reads a tensor that is written in place"
    else:
        return
    raise VerifyException(
        f"{problem}, but xDSL's passes take it to be immutable; put an 'ms.clone' between, or "
        "read the program with opdialect-opt first, which does that"
    )


def _writes_arguments(schema: Interface) -> bool:
    return schema.definition.writes_arguments


def _operations_before(op: Operation) -> Iterator[Operation]:
    """Nearest first, so that the searches from all writers together take linear time."""
    while (block := op.parent) is not None:
        earlier = op
        while (earlier := earlier.prev_op) is not None:
            yield from earlier.walk(reverse=True)
        if (parent := block.parent_op()) is None:
            return
        blocks = [each for region in parent.regions for each in region.blocks]
        for each in reversed(blocks[: blocks.index(block)]):
            yield from each.walk(reverse=True)
        op = parent
