"""The common case, kept short: a use with one result, whose operands all have static shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.model.errors import OperatorError
from opdialect.model.spec import Shape, TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators.outline import Outline
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.transforms.infer_shapes.lattice import sharpened
from opdialect.transforms.infer_shapes.operations import fits
from opdialect.transforms.programs import Program


class _Operand(NamedTuple):
    outline: Any
    """None if its shape is not static."""
    shapes: tuple[Shape, ...]
    """Its shape, or nothing for a scalar."""
    type: Attribute
    """Held, so that no other object takes its identity."""


class StaticUses:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._operands: dict[int, _Operand] = {}
        self._outlines: dict[tuple[Any, ...], Outline | None] = {}
        self._types: dict[tuple[Any, ...], Attribute | None] = {}

    def result_type(self, op: Any, declared: Callable[[SSAValue], Attribute]) -> Attribute | None:
        """None for any other use, and for one with a mistake, which the general way then names."""
        if len(op.results) != 1:
            return None
        attributes, shapes = op.attributes, ()
        key = (
            type(op),
            *map(id, op.properties.values()),
            *attributes,
            *map(id, attributes.values()),
        )
        for operand in op._operands:
            outline, own, _ = self._operands.get(id(operand._type)) or self._operand(operand._type)
            if outline is None:
                return None
            key += (outline,)
            shapes += own
        try:
            if (outline := self._outlines.get(key, self)) is self:
                outline = self._outlines[key] = self._outline(op)
            if not isinstance(outline, Outline):
                return None
            (tensor,), (result,) = outline.results(shapes), op.results
        except OperatorError:
            return None
        if type(tensor) is not Tensor:
            return None
        key = (id(original := declared(result)), tensor.shape, tensor.dtype)
        if (found := self._types.get(key)) is None and fits(original, tensor):
            found = self._types[key] = sharpened(original, TensorSpec.trusted(*key[1:]))
        return found

    def _operand(self, type: Attribute) -> _Operand:
        if (spec := spec_of(type)) is None:
            operand = _Operand(id(type), (), type)
        elif spec.dtype and spec.shape is not None and all(isinstance(n, int) for n in spec.shape):
            operand = _Operand((spec.dtype, len(spec.shape)), (spec.shape,), type)
        else:
            operand = _Operand(None, (), type)
        self._operands[id(type)] = operand
        return operand

    def _outline(self, op: Operation) -> Outline | None:
        schema = self._program.schema_of(op)
        if schema is None or schema.signature or op.regions or DYNAMIC_ARGS in op.attributes:
            return None
        if len(schema.definition.results) != 1:
            return None
        given = schema.calls.argument_values(schema.arguments_of(op), self._program.value_of)
        return schema.calls.inference.outline(given)
