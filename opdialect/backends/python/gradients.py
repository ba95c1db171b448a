"""Spells a gradient region as a function for `runtime.autograd.backward`."""

from xdsl.dialects import scf
from xdsl.ir import Operation, Region, SSAValue

from opdialect.backends.python.regions import ArrayRegionWriter, region_function
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc.regions import CollectOp
from opdialect.dialects.shapecalc.types import LITERAL_TYPES, NUMBER, TENSOR
from opdialect.dialects.shapecalc.values import SomeOp
from opdialect.model.python_text import python_tuple
from opdialect.rules.code import Code

_NUMBERS = (NUMBER, *LITERAL_TYPES.values())


def write_gradient(module: ModuleSource, wanted: str, region: Region) -> str:
    """Adds the function to the module, and returns its name."""
    with region_function(module, wanted, region) as (function, name, (calls, *parameters)):
        writer = _GradientWriter(function, calls, region)
        results = writer.write(region, parameters, parameters)
        function.add(*writer.lines, f"return {python_tuple([result.text for result in results])}")
    return name


class _GradientWriter(ArrayRegionWriter):
    """A call that gives tensors is put off until something needs one, which may be never.

    One in a loop is not, since a long chain of them would be worked off by recursion. The usual
    call, straight from the rule's arguments to one of its results, is a cheaper `partial`.
    """

    def __init__(self, function: FunctionSource, calls: str, region: Region) -> None:
        super().__init__(function)
        self._calls = calls
        self._block = region.block
        self._is_ordered = any(isinstance(op, ApplyOp) and op.writes for op in region.walk())

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if not isinstance(op, ApplyOp):
            return super().write_op(op, operands)
        function, *leading = self._caller(op)
        call = f"{function}({', '.join([*leading, *map(str, operands)])})"
        targets = ", ".join(self.name_all(op.results))
        return self.lines.append(f"{targets} = {call}" if targets else call)

    def _caller(self, op: ApplyOp) -> list[str]:
        """The function that makes the call, and what it takes before the operands."""
        calls, operator = self._calls, repr(op.operator)
        if set(op.result_types) != {TENSOR} or self._is_ordered or _in_loop(op):
            return [f"{calls}.now", operator]
        if len(op.results) > 1:
            return [f"{calls}.later_each", str(len(op.results)), operator]
        if self._is_direct(op):
            return [self.refer("partial"), f"{calls}[{operator}]"]
        return [f"{calls}.later", operator]

    def _is_direct(self, op: ApplyOp) -> bool:
        given = all(x.owner is self._block or x.type in _NUMBERS for x in op.operands)
        return given and self._is_only_yielded(op.results[0])

    def _is_only_yielded(self, value: SSAValue) -> bool:
        user = value.get_user_of_unique_use()
        if isinstance(user, SomeOp):
            return self._is_only_yielded(user.results[0])
        return user is self._block.last_op


def _in_loop(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, scf.ForOp | CollectOp) or _in_loop(parent))
