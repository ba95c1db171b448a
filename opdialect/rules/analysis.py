"""Facts about a shape region that every way of running it needs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT
from opdialect.rules.arithmetic import BINARY, LOGICAL, comparison

_NOTHING: frozenset[str] = frozenset()
_DATA = "<data>"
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


def _flows(op: Operation) -> Iterator[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """Pairs of values and the values that are computed from them."""
    yielded = [region.block.ops.last for region in op.regions if region.blocks]
    if isinstance(op, scf.ForOp):
        index, *carried = op.body.block.args
        yield (op.lb, op.ub, op.step), [index]
        for position, value in enumerate(carried):
            sources = [op.iter_args[position], *(end.operands[position] for end in yielded if end)]
            yield sources, [value, op.results[position]]
    elif op.regions:
        yield op.operands, op.regions[0].block.args
        for position, result in enumerate(op.results):
            yield [end.operands[position] for end in yielded if end], [result]
    else:
        yield op.operands, op.results


class Origins:
    """Which arguments each value of a region comes from, so that an error can name them."""

    def __init__(self, region: Region, names: Sequence[str]) -> None:
        self._region = region
        self._names = names

    @cached_property
    def _sources(self) -> Mapping[SSAValue, frozenset[str]]:
        sources: dict[SSAValue, frozenset[str]] = {
            argument: frozenset((name,))
            for argument, name in zip(self._region.block.args, self._names, strict=False)
        }
        _propagate(self._region.block, sources)
        return sources

    def of(self, *operands: SSAValue) -> str:
        """The tail of a message about `operands`, such as " (from 'stride')"."""
        found = _NOTHING.union(*(self._sources.get(value, ()) for value in operands))
        names = ", ".join(f"'{name}'" for name in self._names if name in found)
        return f" (from {names})" if names else ""

    def depends_on_data(self, value: SSAValue) -> bool:
        return _DATA in self._sources.get(value, ())


def _propagate(block: Block, sources: dict[SSAValue, frozenset[str]]) -> None:
    flows = [flow for op in block.walk(region_first=True) for flow in _flows(op)]
    for op in block.walk():
        if isinstance(op, values.DataDependentOp):
            sources[op.results[0]] = frozenset((_DATA,))
    changed = True
    while changed:
        changed = False
        for inputs, outputs in flows:
            found = _NOTHING.union(*[sources.get(value, ()) for value in inputs])
            for output in outputs:
                known = sources.get(output, _NOTHING)
                if not found <= known:
                    sources[output] = known | found
                    changed = True


def misfits(region: Region, is_gradient: bool = False) -> Iterator[tuple[Operation, str]]:
    """The operations that are valid IR but have no meaning in a shape region."""
    ops = list(region.walk())
    has_data = any(isinstance(op, values.DataDependentOp) for op in ops)
    origins, is_rule = Origins(region, ()), isinstance(region.parent, OperatorOp)
    for op in ops:
        is_call = isinstance(op, regions.CalcOp) and op.functor is not None
        if not (_belongs(op) or (is_gradient and isinstance(op, ApplyOp)) or (is_rule and is_call)):
            yield op, f"a shape region cannot hold this form of '{op.name}'"
        elif isinstance(op, values.DataDependentOp) and isinstance(
            region.parent, regions.FunctorOp
        ):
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
    types = {*op.operand_types, *op.result_types}
    match op:
        case arith.ConstantOp():
            return types <= {BOOL, INT, FLOAT}
        case arith.CmpiOp() | arith.CmpfOp():
            return comparison(op) is not None and op.lhs.type in (INT, FLOAT)
        case scf.ForOp():
            return op.lb.type == INT
        case arith.SelectOp() | scf.IfOp() | scf.YieldOp():
            return True
        case _ if type(op) in LOGICAL:
            return types == {BOOL}
        case _ if type(op) in BINARY:
            return types <= {INT, FLOAT}
        case _:
            return op.name.startswith("shapecalc.") and not isinstance(op, regions.CalcOp)
