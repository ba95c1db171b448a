"""`--cse`: merges equal operations, in linear time.

It stands in for xDSL's pass of this name, and follows the same effects. That one keeps every
`shapecalc.calc` that can fail, and searches the block for a write between each pair of reads.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.traits import IsolatedFromAbove, IsTerminator, MemoryEffectKind, get_effects
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from opdialect.dialects.shapecalc.regions import BindOp, CalcOp
from opdialect.dialects.shapecalc.values import DataDependentOp
from opdialect.model.dtypes import FLOATS
from opdialect.operators.tensor_types import spec_of

Known = dict[Hashable, Operation]
"""The operations that have certainly run, by what they compute."""


@dataclass(frozen=True)
class CSEPass(ModulePass):
    name = "cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _Merger().visit_region(op.body, {})


class _Merger:
    def __init__(self) -> None:
        self._epochs = count()
        """An epoch is a stretch of one block in which nothing is written."""

    def visit_region(self, region: Region, known: Known) -> None:
        if len(region.blocks) == 1:
            outer = len(known)
            self._visit_block(region.block, known)
            while len(known) > outer:
                known.popitem()

    def _visit_block(self, block: Block, known: Known) -> None:
        epoch = next(self._epochs)
        for op in block.ops:
            is_isolated = bool(op.regions) and op.has_trait(IsolatedFromAbove)
            for region in op.regions:
                self.visit_region(region, {} if is_isolated else known)
            if is_trivially_dead(op):
                Rewriter.erase_op(op)
                continue
            effects = _effect_kinds(op)
            if MemoryEffectKind.WRITE in effects:
                epoch = next(self._epochs)
            elif effects <= {MemoryEffectKind.READ} and _can_merge(op):
                key = (_computation(op, {}), epoch if effects else None)
                if (earlier := known.setdefault(key, op)) is not op:
                    for result, kept in zip(op.results, earlier.results, strict=True):
                        result.replace_all_uses_with(kept)
                    Rewriter.erase_op(op)


def _effect_kinds(op: Operation) -> set[MemoryEffectKind]:
    """Failing does not count: of two equal operations, only the first can fail."""
    if isinstance(op, CalcOp):
        specs = filter(None, map(spec_of, op.operand_types))
        # A calculation may read the elements of a tensor of ints.
        return {MemoryEffectKind.READ for spec in specs if spec.dtype not in FLOATS}
    if isinstance(op, BindOp):
        return set()
    effects = get_effects(op)
    return {MemoryEffectKind.WRITE} if effects is None else {each.kind for each in effects}


def _can_merge(op: Operation) -> bool:
    if op.has_trait(IsTerminator):
        return False
    inside = op.walk() if op.regions else [op]
    return not any(
        isinstance(each, DataDependentOp | UnregisteredOp)
        or any(len(region.blocks) > 1 for region in each.regions)
        for each in inside
    )


def _computation(op: Operation, numbers: dict[SSAValue, int]) -> Hashable:
    """Equal for operations that compute the same. `numbers` names the values inside them."""
    attributes = dict(op.attributes)
    if isinstance(op, CalcOp):
        attributes.pop("origin", None)  # It only words the message of a failure.
    operands = tuple([numbers.get(operand, operand) for operand in op.operands])
    regions = tuple([_region_computation(region, numbers) for region in op.regions])
    properties = frozenset(op.properties.items())
    return op.name, operands, frozenset(attributes.items()), properties, op.result_types, regions


def _region_computation(region: Region, numbers: dict[SSAValue, int]) -> Hashable:
    parts: list[Hashable] = []
    for block in region.blocks:
        parts.append(block.arg_types)
        numbers.update(zip(block.args, count(len(numbers)), strict=False))
        for op in block.ops:
            parts.append(_computation(op, numbers))
            numbers.update(zip(op.results, count(len(numbers)), strict=False))
    return tuple(parts)
