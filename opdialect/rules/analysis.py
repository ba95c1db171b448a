"""Facts about a shape region that every way of running it needs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT
from opdialect.dialects.shapecalc.value_op import ValueOp
from opdialect.rules.arithmetic import BINARY, LOGICAL, comparison

Flow = tuple[Sequence[SSAValue], Sequence[SSAValue]]
"""Some values, and the values that are computed from them."""

_Mark = TypeVar("_Mark")
_DATA = "<data>"
_ANY_FORM = (
    ValueOp,
    regions.RequireOp,
    regions.CollectOp,
    regions.YieldOp,
    arith.SelectOp,
    scf.IfOp,
    scf.YieldOp,
)
_CARRIERS = (
    values.ListOp,
    values.ConcatOp,
    values.SliceOp,
    values.TensorOp,
    values.SomeOp,
    values.UnwrapOp,
    regions.YieldOp,
    scf.YieldOp,
)


def flows(op: Operation) -> Iterator[Flow]:
    blocks = [block for region in op.regions for block in region.blocks]
    yielded = [block.last_op.operands for block in blocks if block.last_op]
    if isinstance(op, scf.ForOp):
        index, *carried = op.body.block.args
        yield (op.lb, op.ub, op.step), [index]
        for position, value in enumerate(carried):
            sources = [op.iter_args[position], *(each[position] for each in yielded)]
            yield sources, [value, op.results[position]]
    elif blocks:
        yield op.operands, blocks[0].args
        for position, result in enumerate(op.results):
            yield [each[position] for each in yielded], [result]
    else:
        yield op.operands, op.results


def propagate(flows: Sequence[Flow], seeds: Mapping[SSAValue, _Mark]) -> dict[SSAValue, set[_Mark]]:
    """For each value, the marks of the `seeds` that flow into it."""
    marks = {value: {mark} for value, mark in seeds.items()}
    changed = True
    while changed:
        changed = False
        for sources, targets in flows:
            found = {mark for source in sources for mark in marks.get(source, ())}
            for target in targets:
                known = marks.setdefault(target, set())
                changed |= not found <= known
                known |= found
    return marks


class Origins:
    """Which arguments each value of a region comes from, so that an error can name them."""

    def __init__(self, region: Region, names: Sequence[str]) -> None:
        self._region = region
        self._names = names

    @cached_property
    def _sources(self) -> Mapping[SSAValue, set[str]]:
        ops = list(self._region.walk(region_first=True))
        seeds: dict[SSAValue, str] = dict(zip(self._region.block.args, self._names, strict=False))
        seeds |= {op.results[0]: _DATA for op in ops if isinstance(op, values.DataDependentOp)}
        return propagate([flow for op in ops for flow in flows(op)], seeds)

    def of(self, *operands: SSAValue) -> str:
        """The tail of a message about `operands`, such as " (from 'stride')"."""
        found = {name for value in operands for name in self._sources.get(value, ())}
        names = ", ".join(f"'{name}'" for name in self._names if name in found)
        return f" (from {names})" if names else ""

    def depends_on_data(self, value: SSAValue) -> bool:
        return _DATA in self._sources.get(value, ())


def misfits(region: Region, computes_tensors: bool = False) -> Iterator[tuple[Operation, str]]:
    """The operations that are valid IR but have no meaning in this region."""
    ops = list(region.walk())
    has_data = any(isinstance(op, values.DataDependentOp) for op in ops)
    origins = Origins(region, ())
    for op in ops:
        if isinstance(op, ApplyOp):
            belongs = computes_tensors
        elif isinstance(op, regions.CalcOp):
            belongs = op.functor is not None and isinstance(region.parent, OperatorOp)
        else:
            belongs = _belongs(op)
        if not belongs:
            yield op, f"a shape region cannot hold this form of '{op.name}'"
        elif isinstance(op, values.DataDependentOp):
            if isinstance(region.parent, regions.FunctorOp):
                yield op, "a functor has no kernel, so nothing in it depends on data"
        elif has_data and any(map(origins.depends_on_data, _computed_with(op))):
            yield op, "a size that depends on the data can only be put into a result's shape"


def _computed_with(op: Operation) -> Sequence[SSAValue]:
    if isinstance(op, values.SetOp):
        return op.operands[1:2]
    if isinstance(op, values.SliceOp):
        return op.operands[1:]
    if isinstance(op, scf.ForOp):
        return op.lb, op.ub, op.step
    return () if isinstance(op, _CARRIERS) else op.operands


def _belongs(op: Operation) -> bool:
    if isinstance(op, _ANY_FORM):
        return True
    types = {*op.operand_types, *op.result_types}
    match op:
        case arith.ConstantOp():
            return types <= {BOOL, INT, FLOAT}
        case arith.CmpiOp() | arith.CmpfOp():
            return comparison(op) is not None and op.lhs.type in (INT, FLOAT)
        case scf.ForOp():
            return op.lb.type == INT
        case _ if type(op) in LOGICAL:
            return types == {BOOL}
        case _ if type(op) in BINARY:
            return types <= {INT, FLOAT}
    return False
