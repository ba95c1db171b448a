"""What passes do for every operation of a program, where xDSL's own way costs too much."""

from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from operator import attrgetter

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriterListener

from opdialect.dialects.pyboost import CallOp

operands_of: Callable[[Operation], tuple[SSAValue, ...]] = attrgetter("_operands")
"""As `op.operands`, which makes a new view each time."""


def set_type(value: SSAValue, type: Attribute, listener: PatternRewriterListener | None) -> None:
    """As `PatternRewriter.replace_value_with_new_type`, but `value` and its uses stay."""
    value._type = type
    if listener is not None:
        owner = value.owner
        if (op := owner.parent_op() if isinstance(owner, Block) else owner) is not None:
            listener.handle_operation_modification(op)


def retype_known_uses(
    block: Block,
    use_classes: Container[type[Operation]],
    known: Mapping[Hashable, Sequence[Attribute]],
    declared: dict[int, Attribute],
    listener: PatternRewriterListener | None,
) -> Iterator[tuple[Operation, Hashable | None]]:
    """Gives each use its `known` result types, and yields every other operation with its key.

    A key holds the operator, and the identities of the operand types, the attributes and the
    `declared` result types, which are noted by the identity of the result. The parser interns all
    those, and hashing one would walk it. An operation outside `use_classes` has no key.
    """
    op = block.first_op
    while op is not None:
        if (cls := type(op)) not in use_classes:
            yield op, None
            op = op._next_op
            continue
        key: tuple[Hashable, ...] = ()
        for result in op.results:
            key += (id(declared.setdefault(id(result), result._type)),)
        key += (op.callee.root_reference.data if cls is CallOp else cls,)  # pyright: ignore[reportAttributeAccessIssue]
        for operand in op._operands:
            key += (id(operand._type),)
        if attributes := op.attributes:
            key += (*attributes, *map(id, attributes.values()))
        if (types := known.get(key)) is None:
            yield op, key
        else:
            for result in op.results:
                result._type = types[result.index]
            if listener is not None:
                listener.handle_operation_modification(op)
        op = op._next_op
