"""Spells a shape region inside a generated function, where tensors are arrays."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.backends.python.pruning import cost
from opdialect.backends.python.source import FunctionSource
from opdialect.backends.python.target import Form
from opdialect.core.python_text import python_tuple
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import NUMBER, OPAQUE, TENSOR
from opdialect.shapes.analysis import Origins
from opdialect.shapes.python import Binding, Code, RegionWriter

_LOOKUP_COST = 14
"""What it costs to ask whether a call has passed before, in the units of `cost`."""


class ArrayRegionWriter(RegionWriter):
    def __init__(self, function: FunctionSource) -> None:
        super().__init__(function.temporary, function.module.refer)

    def dtype_of(self, tensor: Code) -> Code:
        return Code(f"{self.refer('arrays.DTYPE_NAMES')}[{super().dtype_of(tensor)}]")

    def broadcast(self, op: values.BroadcastOp, left: Code, right: Code) -> Code | None:
        of = self.literal(self.origins.of(*op.operands))
        call = self.call("arrays.broadcast_pair", left, right, of, can_fail=True)
        if op.results[0].first_use or left.can_fail or right.can_fail:
            return call
        self.suite(f"if {left.within(Binding.SUM)} != {right.within(Binding.SUM)}:", [call.text])
        return None


def write_region(
    function: FunctionSource, region: Region, arguments: Sequence[str], names: Sequence[str]
) -> list[str]:
    """Inlines `region`, and returns the expressions that it yields."""
    writer = ArrayRegionWriter(function)
    results = [writer.eager(code).text for code in writer.write(region, arguments, names)]
    function.add(*writer.lines)
    return results


def write_value(function: FunctionSource, op: Operation, operands: Sequence[str]) -> str | None:
    """The expression of one `shapecalc` operation that stands outside any shape region."""
    writer = ArrayRegionWriter(function)
    writer.origins = Origins(Region(Block()), ())
    code = writer.spell(op, *map(Code, operands))
    function.add(*writer.lines)
    return code and code.text


def write_checks(
    function: FunctionSource,
    region: Region,
    arguments: Sequence[str],
    names: Sequence[str],
    entry: str,
) -> None:
    """Inlines a region that yields nothing.

    A region is a pure function of shapes, dtypes and attributes, so a slow one is skipped for
    those that it has accepted before.
    """
    if cost(region) <= _LOOKUP_COST:
        write_region(function, region, arguments, names)
        return
    parts = [
        part
        for value, name in zip(region.block.args, arguments, strict=True)
        if value.first_use
        for part in _seen_of(function, value, name)
    ]
    call = function.scope.claim("call")
    if len(parts) > 1:
        function.wrapped(f"{call} = (", parts, ")")
    else:
        function.add(f"{call} = {parts[0] if parts else python_tuple(())}")
    with function.block(f"if {call} not in {entry}.passed:"):
        write_region(function, region, arguments, names)
        function.add(f"{entry}.remember({call})")


def _seen_of(function: FunctionSource, value: SSAValue, name: str) -> Iterator[str]:
    """Hashable expressions for all that the region can see of its argument `value`."""
    call, form = function.module.call, Form.of(value.type)
    if form.element == TENSOR and form.depth:
        yield call("arrays.signature", name)
    elif form.element == TENSOR and form.optional:
        yield f"{name} is None or ({name}.shape, {name}.dtype)"
    elif form.element == TENSOR:
        yield from (f"{name}.{attribute}" for attribute in _attributes_read(value))
    elif form.element == OPAQUE:
        yield f"{name} is None"
        if form.depth:
            yield f"{name} is None or {call('len', name)}"
    elif form.element == NUMBER:
        # 1, 1.0 and True are equal, but give different dtypes.
        yield from [call("repr", name)] if form.depth else [name, call("type", name)]
    else:
        yield name


def _attributes_read(tensor: SSAValue) -> list[str]:
    read = set()
    for use in tensor.uses:
        match op := use.operation:
            case values.ShapeOp():
                users = (each.operation for each in op.results[0].uses)
                read.add("ndim" if all(isinstance(u, values.LengthOp) for u in users) else "shape")
            case values.DTypeOp():
                read.add("dtype")
            case _:
                read |= {"shape", "dtype"}
    return sorted(read - {"ndim"} if "shape" in read else read, reverse=True)
