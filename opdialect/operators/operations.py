"""The operations of a program: how to walk them, and which operator each one uses."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType, UnrankedTensorType
from xdsl.ir import Operation, SSAValue

from opdialect.dialects.pyboost import CallOp, StubOp
from opdialect.dialects.traits import holds_program

if TYPE_CHECKING:
    from opdialect.operators.operator import Schema


SchemaFinder = Callable[[Operation], "Schema | None"]
"""Gives the operator that an operation uses, directly or through its stub."""


def program_operations(root: Operation) -> Iterator[Operation]:
    """The operations inside `root` in the order of the text, but not those inside definitions."""
    pending = _first_operations(root)
    while pending:
        op = pending.pop()
        while op is not None:
            yield op
            if op.regions and holds_program(op):
                pending += [op._next_op, *_first_operations(op)]
                break
            op = op._next_op


def _first_operations(parent: Operation) -> list[Operation | None]:
    """The first operation of each block, last block first."""
    return [block.first_op for region in parent.regions for block in region.blocks][::-1]


def outermost_module(module: ModuleOp) -> ModuleOp:
    top = module.get_toplevel_object()
    return top if isinstance(top, ModuleOp) else module


def direct_schema(op: Operation) -> "Schema | None":
    """The `SchemaFinder` for where there is no context in which to look up a stub's operator."""
    return getattr(op, "SCHEMA", None)


def schema_finder(context: Context, module: ModuleOp) -> SchemaFinder:
    # An operator's class needs this module, and these two need that class.
    from opdialect.operators.context import schema_named
    from opdialect.operators.declarations import top_level

    members = top_level(outermost_module(module))
    operators = {op.sym_name.data: op.operator for op in members if isinstance(op, StubOp)}

    @cache
    def schema_of_stub(symbol: str) -> "Schema | None":
        return schema_named(context, operators[symbol]) if symbol in operators else None

    def schema_of(op: Operation) -> "Schema | None":
        if type(op) is CallOp:
            return schema_of_stub(op.properties["callee"].root_reference.data)  # pyright: ignore[reportAttributeAccessIssue]
        return getattr(op, "SCHEMA", None)

    return schema_of


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType | UnrankedTensorType)


def is_tensor_cast(op: Operation) -> bool:
    """Whether `op` gives the same tensor under another type."""
    if op.name == "builtin.unrealized_conversion_cast":
        is_unary = len(op.operands) == len(op.results) == 1
        return is_unary and is_tensor(op.operands[0]) and is_tensor(op.results[0])
    return op.name == "tensor.cast"
