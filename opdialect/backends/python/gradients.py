"""Spells a gradient region as a function for `runtime.backward`."""

from xdsl.dialects import scf
from xdsl.ir import Operation, Region

from opdialect.backends.python.regions import ArrayRegionWriter
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.core.python_text import python_tuple
from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc.regions import CollectOp
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.shapes.code import Code


def write_gradient(module: ModuleSource, wanted: str, region: Region) -> str:
    """Adds the function to the module, and returns its name."""
    name, function = module.scope.claim(wanted), FunctionSource(module, ())
    hints = [argument.name_hint or "argument" for argument in region.block.args]
    calls, *parameters = map(function.scope.claim, ["calls", *hints])
    any_type = module.refer("Any")
    declarations = [f"{parameter}: {any_type}" for parameter in (calls, *parameters)]
    function.wrapped(f"def {name}(", declarations, f") -> {any_type}:")
    with function.block():
        writer = _GradientWriter(function, calls, region)
        results = writer.write(region, parameters, hints)
        function.add(*writer.lines, f"return {python_tuple([result.text for result in results])}")
    module.sections.append(function.lines)
    return name


class _GradientWriter(ArrayRegionWriter):
    """A call that gives tensors is put off until something needs one, which may be never.

    One in a loop is not, since a long chain of them would be worked off by recursion.
    """

    def __init__(self, function: FunctionSource, calls: str, region: Region) -> None:
        super().__init__(function)
        self._calls = calls
        self._is_ordered = any(isinstance(op, ApplyOp) and op.writes for op in region.walk())

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if not isinstance(op, ApplyOp):
            return super().write_op(op, operands)
        method, arguments = "now", [repr(op.operator), *map(str, operands)]
        if set(op.result_types) == {TENSOR} and not self._is_ordered and not _in_loop(op):
            method = "later"
            if len(op.results) > 1:
                method, arguments = "later_each", [str(len(op.results)), *arguments]
        call = f"{self._calls}.{method}({', '.join(arguments)})"
        targets = ", ".join(self.name_all(op.results))
        return self.lines.append(f"{targets} = {call}" if targets else call)


def _in_loop(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, scf.ForOp | CollectOp) or _in_loop(parent))
