"""A shape region as the Python that a person would have written. It is for reading only."""

from collections.abc import Sequence
from itertools import count

from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects.shapecalc import regions, values
from opdialect.model.python_text import Scope, python_literal
from opdialect.rules.code import Binding, Code
from opdialect.rules.python import RegionWriter

_ONLY_CHECKS = ("divisor", "int64", "nonempty", "present")
_PLAIN_NAMES = {"broadcast_pair": "broadcast", "tensor": "Tensor", "product": "prod"}
_NOT_SHOWN_IF_UNUSED = ("with_item", "tensor", "product", "rounded")


def rule_lines(region: Region, arguments: Sequence[str]) -> list[str]:
    writer = _ReadableWriter(Scope(arguments))
    results = writer.write(region, arguments, arguments)
    return [*writer.lines, f"return {', '.join(map(str, results))}".rstrip()]


class _ReadableWriter(RegionWriter):
    """Leaves out the guards against overflow, bad indices and endless loops."""

    def __init__(self, scope: Scope) -> None:
        numbers = count()
        super().__init__(lambda: scope.claim(f"v{next(numbers)}"), scope=scope)

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        match op:
            case regions.RequireOp():
                self.lines.append(f"require({operands[0]}, {_message(op, operands[1:])})")
            case values.ShapeOp() | values.DTypeOp() if operands[0].text.isidentifier():
                # `x.shape` says more than a name for it would.
                self.code[op.results[0]] = self.spell(op, *operands) or operands[0]
            case values.ConcatOp():
                left, right = (operand.within(Binding.SUM) for operand in operands)
                self.define(op, Code(f"{left} + {right}", Binding.SUM), False)
            case values.DataDependentOp():
                self.define(op, Code("data_dependent()"), False)
            case _:
                super().write_op(op, operands)

    def call(self, function: str, *arguments: object, can_fail: bool = False) -> Code:
        return super().call(function.removeprefix("checked."), *arguments)

    def call_checked(self, function: str, *arguments: object, blame: Sequence[SSAValue]) -> Code:
        first = arguments[0]
        assert isinstance(first, Code)
        if function in _ONLY_CHECKS:
            return first
        if function == "item":
            return Code(f"{first.within(Binding.ATOM)}[{arguments[1]}]")
        code = self.call(_PLAIN_NAMES.get(function, function), *arguments)
        # Any other call whose result goes unused, such as a broadcast, is there as a check.
        return code._replace(can_fail=function not in _NOT_SHOWN_IF_UNUSED)

    def eager(self, code: Code) -> Code:
        return code

    def loop_range(self, stop: SSAValue, *start_and_step: str) -> str:
        start, step = start_and_step or ("0", "1")
        end = self.code[stop]
        if step != "1":
            return f"range({start}, {end}, {step})"
        return f"range({end})" if start == "0" else f"range({start}, {end})"


def _message(op: regions.RequireOp, shown: Sequence[Code]) -> str:
    if not shown:
        return python_literal(op.pieces()[0])
    return f"f{python_literal(op.message.format(*(f'{{{value}}}' for value in shown)))}"
