"""Whether the operations that a body fits can give way to one call, and where that call goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.operators.aliasing import viewed_operands
from opdialect.operators.analysis.claims import implies
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.transforms.fuse.calls import number_cast_by
from opdialect.transforms.fuse.effects import Writes, is_check
from opdialect.transforms.fuse.expansions import Expansion
from opdialect.transforms.fuse.matching import Attempt
from opdialect.transforms.fuse.misses import Miss


@dataclass
class Fusion:
    schema: Schema
    expansion: Expansion
    operands: Sequence[SSAValue]
    results: list[OpResult | None]
    """What each result of the call replaces."""
    inner: dict[OperatorUse, None]
    """The operations that go."""
    shared: dict[OperatorUse, None]
    """Those that read no tensor argument. They stay if the program has another use for them."""
    place: Operation
    """The one of `inner` in whose place the call goes."""

    @property
    def size(self) -> int:
        return len(self.inner) + len(self.shared)


def planned(
    schema: Schema,
    expansion: Expansion,
    values: Sequence[SSAValue],
    match: Attempt,
    root: OperatorUse,
    writes: Writes,
) -> Fusion:
    """Raises `Miss` if the call could change what the program does."""
    results: list[OpResult | None] = []
    for at in range(len(match.results)):
        found = match.results[at]
        result = found and found[1].results[found[0].index or 0]
        results.append(None if result in results else result)
    inner = {op: None for call, op in match.pairs if call.reads_tensors}
    inner |= {cast(OperatorUse, result.op): None for result in results if result}
    shared = {op: None for _, op in match.pairs if op not in inner}
    operands = [values[at] for at in expansion.operands]
    fusion = Fusion(schema, expansion, operands, results, inner, shared, root)
    _check_types(fusion, match)
    _check_users(fusion)
    if len(results) > 1:
        fusion.place = _place(fusion, writes)
    _check_writes(fusion, writes)
    return fusion


def _check_types(fusion: Fusion, match: Attempt) -> None:
    for call, op in match.pairs:
        if len(op.results) != len(call.result_types):
            raise Miss(f"'{op.name}' has another number of results than in the body", op)
        for result, type in zip(op.results, call.result_types, strict=True):
            declared, proven = spec_of(result.type), spec_of(type)
            if declared is None or proven is None or declared.key == proven.key:
                continue
            if declared.dtype != proven.dtype:
                raise Miss(f"'{op.name}' gives {result.type}, where the body gives {type}", op)
            if result not in fusion.results and not implies(proven, declared):
                reason = f"the type of '{op.name}' claims more than {type}, and a run checks that"
                raise Miss(reason, op)


def _check_users(fusion: Fusion) -> None:
    block = fusion.place.parent
    for op in fusion.inner:
        if op.parent is not block:
            raise Miss(f"'{op.name}' is in another block", op)
        for result in op.results:
            if result in fusion.operands:
                raise Miss(f"the result of '{op.name}' would also be one of its arguments", op)
            if result in fusion.results:
                continue
            for use in result.uses:
                if (user := use.operation) not in fusion.inner and not _goes(user, fusion):
                    raise Miss(f"the result of '{op.name}' is also used by '{user.name}'", user)


def _is_helper(op: Operation, fusion: Fusion) -> bool:
    """Whether it only prepares an argument for other operations, and may go with them."""
    if isinstance(op, CalcOp):
        return not is_check(op)
    if isinstance(op, OperatorUse):
        return op in fusion.shared or number_cast_by(op) is not None
    return op.name in ("arith.constant", "math.powf", "tensor.dim", arith.IndexCastOp.name)


def _goes(op: Operation, fusion: Fusion) -> bool:
    """Whether nothing but `inner` needs `op`."""
    pending, seen = [op], {op}
    while pending:
        op = pending.pop()
        if not _is_helper(op, fusion) or any(each in fusion.operands for each in op.results):
            return False
        users = {user for user in _users(op.results) if user not in fusion.inner} - seen
        seen |= users
        pending += users
    return True


def _users(values: Sequence[SSAValue]) -> Iterator[Operation]:
    return (use.operation for value in values for use in value.uses)


def _place(fusion: Fusion, writes: Writes) -> Operation:
    """As late as can be: after the arguments, and before whatever uses a result."""
    block = fusion.place.parent
    assert block is not None
    results = [result for result in fusion.results if result]
    outside = [user for user in _users(results) if user not in fusion.inner]
    users = [block.find_ancestor_op_in_block(user) for user in outside if not _goes(user, fusion)]
    first_user = min(filter(None, users), key=writes.position, default=None)
    limit = float("inf") if first_user is None else writes.position(first_user)
    place = max((op for op in fusion.inner if writes.position(op) < limit), key=writes.position)
    for operand in fusion.operands:
        source = operand.owner
        is_beside = isinstance(source, Operation) and source.parent is block
        if is_beside and writes.position(source) > writes.position(place):  # pyright: ignore[reportArgumentType]
            raise Miss("a result is used before all the arguments are there", first_user)
    return place


def _check_writes(fusion: Fusion, writes: Writes) -> None:
    results = [result for result in fusion.results if result]
    for op in fusion.shared:
        if any(map(writes.may_change, op.results)):
            raise Miss(f"the result of '{op.name}' may be written", op)
    if not any(map(writes.may_change, (*fusion.operands, *results))):
        return
    block = fusion.place.parent
    assert block is not None
    positions = [*map(writes.position, fusion.inner)]
    if writer := writes.writer_between(block, min(positions), max(positions)):
        raise Miss(f"'{writer.name}' may write a tensor that it reads, partway through", writer)
    _check_sharing(fusion, [result for result in results if writes.may_change(result)])


def _check_sharing(fusion: Fusion, changing: Sequence[OpResult]) -> None:
    """The results of a call are new tensors, unless its operator is declared as a view."""
    definition = fusion.schema.definition
    bases = [_base(result, fusion) for result in fusion.results if result]
    for result in changing:
        base = _base(result, fusion)
        is_foreign = base.owner not in fusion.inner
        if bases.count(base) > 1 and not (is_foreign and definition.effects.view):
            raise Miss("two of its results share memory that is written", result.op)
        if is_foreign and not definition.effects.view:
            raise Miss("its result would be a copy, of a view whose memory is written", result.op)


def _base(tensor: SSAValue, fusion: Fusion) -> SSAValue:
    """The tensor whose memory it has, as far as the operations that go can tell."""
    while isinstance(op := tensor.owner, OperatorUse) and op in fusion.inner:
        if not (viewed := viewed_operands(op.SCHEMA, op)):
            break
        tensor = viewed[0]
    return tensor


def replace(fusion: Fusion, root: Operation, writes: Writes) -> OperatorUse:
    """Puts the call into the program, at the location of `root`, and erases what it replaces."""
    types = [
        type if result is None else result.type
        for result, type in zip(fusion.results, fusion.expansion.result_types, strict=True)
    ]
    call = fusion.schema.op_class.create(
        operands=fusion.operands, result_types=types, attributes=dict(fusion.expansion.attributes)
    )
    # A number that was an attribute has a constant by now, which is in no block yet.
    constants = [each.op for each in fusion.operands if isinstance(each, OpResult)]
    added = [*dict.fromkeys(op for op in constants if op.parent is None), call]
    for op in added:
        op.location = root.location
    Rewriter.insert_op(added, InsertPoint.before(fusion.place))
    writes.note_insertion(call, fusion.place)
    pairs = [(old, new) for old, new in zip(fusion.results, call.results, strict=True) if old]
    writes.note_replacements(pairs)
    for old, new in pairs:
        old.replace_all_uses_with(new)
    _erase_unused([old.op for old, _ in pairs], fusion)
    return call


def _erase_unused(pending: list[Operation], fusion: Fusion) -> None:
    while pending:
        op = pending.pop()
        if op.parent is None or any(result.first_use for result in op.results):
            continue
        if op in fusion.inner or _is_helper(op, fusion):
            pending += [operand.op for operand in op.operands if type(operand) is OpResult]
            # `erase` would look for uses again, which takes as long as all the rest.
            op.detach()
            op.drop_all_references()
