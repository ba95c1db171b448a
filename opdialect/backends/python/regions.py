"""Spells a shape region inside a generated function, where tensors are arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.ir import Attribute, Block, Operation, Region

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.pyboost import Read
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import NUMBER, OPAQUE, TENSOR, Form
from opdialect.rules.analysis import Origins
from opdialect.rules.code import Binding, Code
from opdialect.rules.python import RegionWriter


class ArrayRegionWriter(RegionWriter):
    # Before Python 3.12 they turn variables into cells, which slows even the calls that skip them.
    comprehensions = False

    def __init__(self, function: FunctionSource) -> None:
        super().__init__(function.temporary, function.module.refer, function.scope)

    def dtype_of(self, tensor: Code) -> Code:
        return Code(f"{self.refer('dtypes.DTYPE_NAMES')}[{super().dtype_of(tensor)}]")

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


@contextmanager
def region_function(
    module: ModuleSource, wanted: str, region: Region
) -> Iterator[tuple[FunctionSource, str, list[str]]]:
    """Adds a function of `calls` and what `region` takes. Gives its name and parameters."""
    name, function = module.scope.claim(wanted), FunctionSource(module, ())
    hints = [argument.name_hint or "argument" for argument in region.block.args]
    parameters = [*map(function.scope.claim, ["calls", *hints])]
    any_type = module.refer("Any")
    declarations = [f"{parameter}: {any_type}" for parameter in parameters]
    function.wrapped(f"def {name}(", declarations, f") -> {any_type}:")
    with function.block():
        yield function, name, parameters
    module.sections.append(function.lines)


def write_value(function: FunctionSource, op: Operation, operands: Sequence[str]) -> str | None:
    """The expression of one `shapecalc` operation that stands outside any shape region."""
    writer = ArrayRegionWriter(function)
    writer.origins = Origins(Region(Block()), ())
    code = writer.spell(op, *map(Code, operands))
    function.add(*writer.lines)
    return code and code.text


def key_parts(module: ModuleSource, name: str, type: Attribute, read: Read) -> list[str]:
    """Hashable expressions that tell apart all that is `read` of the variable `name`."""
    call, form = module.call, Form.of(type)
    if read is Read.NOTHING:
        return []
    if form.element == TENSOR and form.depth:
        return [call("arrays.signature", name)]
    if form.element == TENSOR and form.optional:
        return [f"{name} is None or ({name}.shape, {name}.dtype)"]
    if form.element == TENSOR:
        size = f"{name}.ndim" if read is Read.RANK else f"{name}.shape"
        return [f"{name}.dtype"] if read is Read.DTYPE else [size, f"{name}.dtype"]
    if form.element == OPAQUE:
        length = [f"{name} and {call('len', name)}"] if form.depth else []
        return [f"{name} is None", *length]
    if form.element == NUMBER:
        # 1, 1.0 and True are equal, but give different dtypes.
        return [call("repr", name)] if form.depth else [name, call("type", name)]
    return [name]
