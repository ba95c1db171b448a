"""What passes over programs share: which operator an operation uses, and what its values are."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from opdialect.core.definition import Kind
from opdialect.dialects.pyboost import CallOp, StubOp
from opdialect.schema.context import schema_named
from opdialect.schema.declarations import top_level
from opdialect.schema.functor_calls import FunctorRegistry, constant_ints
from opdialect.schema.operator import Schema
from opdialect.schema.partial_values import value_of_type
from opdialect.shapes.sizes import Size

DEFINITIONS = ("irdl.", "opdef.", "pyboost.stub", "shapecalc.")
"""How the names begin of the operations whose regions hold no program."""


class Program:
    def __init__(self, context: Context, module: ModuleOp) -> None:
        self.context = context
        self.module = module
        self.scalars: dict[SSAValue, Any] = {}
        """What is known of values that are no tensors, in the terms of `shapes.partial`."""

    @cached_property
    def functors(self) -> FunctorRegistry:
        return FunctorRegistry.of(self.context, self._outermost)

    @cached_property
    def _outermost(self) -> ModuleOp:
        top = self.module.get_toplevel_object()
        return top if isinstance(top, ModuleOp) else self.module

    @cached_property
    def _stubs(self) -> dict[str, Schema | None]:
        stubs = (op for op in top_level(self._outermost) if isinstance(op, StubOp))
        return {stub.sym_name.data: schema_named(self.context, stub.operator) for stub in stubs}

    def schema_of(self, op: Operation) -> Schema | None:
        """The operator that `op` uses, directly or through its stub."""
        if type(op) is CallOp:
            return self._stubs.get(op.callee.root_reference.data)
        return getattr(op, "SCHEMA", None)

    def value_of(self, value: SSAValue) -> Any:
        return self.scalars[value] if value in self.scalars else value_of_type(value)

    def arguments_of(self, schema: Schema, op: Operation) -> list[Any]:
        """As `Schema.arguments_of`, with its contents for a constant tensor that gives ints."""
        arguments = schema.arguments_of(op)
        for at, argument in enumerate(schema.definition.arguments):
            if argument.kind is Kind.INT and isinstance(arguments[at], SSAValue):
                contents = constant_ints(arguments[at]) if "tensor" in argument.casts else None
                if contents is not None and (argument.depth or len(contents) == 1):
                    arguments[at] = contents if argument.depth else contents[0]
        return arguments

    def signature(self, values: Sequence[SSAValue]) -> tuple[Any, ...] | None:
        """All that is known of some values, or None if others could not be known alike."""
        known = [self.scalars.get(value, value.type) for value in values]
        contents = [constant_ints(value) for value in values]
        if not all(isinstance(each, Attribute) or is_spelled_out(each) for each in known):
            return None
        return (*[value.type for value in values], *map(_text, known), *contents)


def _text(known: Any) -> str | None:
    """Text, because 1, 1.0 and True are equal but do not infer alike."""
    return None if isinstance(known, Attribute) else repr(known)


def is_spelled_out(value: Any) -> bool:
    """Whether it is made of literals and named sizes, which mean the same wherever they stand."""
    if isinstance(value, tuple):
        return all(map(is_spelled_out, value))
    if isinstance(value, Size):
        return value.name is not None
    return value is None or isinstance(value, int | float | str)


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def cast_op(value: SSAValue, type: Attribute) -> Operation:
    """The same tensor under another type. `tensor.cast` cannot learn or forget a dtype."""
    from xdsl.dialects import tensor

    before, after = (getattr(each, "element_type", None) for each in (value.type, type))
    cls = tensor.CastOp if before == after else UnrealizedConversionCastOp
    return cls.create(operands=[value], result_types=[type])
