"""IR that is valid by construction. xDSL would spend several times as long checking it."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    IntAttr,
    NoneAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
)
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.pattern_rewriter import PatternRewriter

_Attribute = TypeVar("_Attribute", bound=Attribute)
_Op = TypeVar("_Op", bound=Operation)

NO_ENCODING = NoneAttr()
_NO_REFERENCES = ArrayAttr(())
_NO_VALUES: SSAValues[Any] = SSAValues()


def unchecked(cls: type[_Attribute], **fields: object) -> _Attribute:
    attribute = object.__new__(cls)
    vars(attribute).update(fields)
    return attribute


def unchecked_tensor(
    element: Attribute, sizes: Iterable[IntAttr], encoding: Attribute = NO_ENCODING
) -> TensorType:
    shape = unchecked(ArrayAttr, data=tuple(sizes))
    return unchecked(TensorType, shape=shape, element_type=element, encoding=encoding)


def unchecked_symbol(name: str) -> SymbolRefAttr:
    root = unchecked(StringAttr, data=name)
    return unchecked(SymbolRefAttr, root_reference=root, nested_references=_NO_REFERENCES)


def unchecked_op(
    cls: type[_Op],
    operands: Sequence[SSAValue],
    types: Iterable[Attribute],
    properties: dict[str, Attribute],
    attributes: dict[str, Attribute],
    regions: Iterable[Region] = (),
) -> _Op:
    """`cls.create`, for a class that has no defaults to fill in. Keeps the dictionaries."""
    op: Any = object.__new__(cls)
    link_operands(op, operands)
    op.results = SSAValues([OpResult(type, op, index) for index, type in enumerate(types)])
    op.properties = properties
    op.attributes = attributes
    op.location = UNKNOWN_LOC
    for region in regions:
        op.add_region(region)
    return op


def link_operands(op: Operation, operands: Sequence[SSAValue]) -> None:
    """For a new operation, which has none yet."""
    uses: list[Use] = []
    for value in operands:
        earlier = value.first_use
        value.first_use = use = Use(op, len(uses), None, earlier)
        if earlier is not None:
            earlier._prev_use = use
        uses.append(use)
    op._operands = SSAValues(operands)
    op._operand_uses = tuple(uses)


def replace_keeping_values(
    op: Operation, cls: type[_Op], properties: dict[str, Attribute], rewriter: PatternRewriter
) -> _Op:
    """Puts a `cls` in the place of `op`, which has no regions or successors.

    It takes over the operands, results and attributes of `op`. That is several times as fast as
    `rewriter.replace`, which makes new values and moves each use.
    """
    block, before, after = op.parent, op._prev_op, op._next_op
    assert block is not None and not op.regions and not op._successors
    rewriter.handle_operation_removal(op)
    new = object.__new__(cls)
    new._operands, new._operand_uses, new.results = op._operands, op._operand_uses, op.results
    new.properties, new.attributes, new.location = properties, op.attributes, op.location
    new.parent, new._prev_op, new._next_op = block, before, after
    for use in new._operand_uses:
        use._operation = new
    for result in new.results:
        result.op = new
    if before is None:
        block._first_op = new
    else:
        before._next_op = new
    if after is None:
        block._last_op = new
    else:
        after._prev_op = new
    op.parent = op._prev_op = op._next_op = None
    op._operands, op._operand_uses, op.results = _NO_VALUES, (), _NO_VALUES
    rewriter.has_done_action = True
    rewriter.handle_operation_insertion(new)
    return new
