"""A shape rule that tells how far it got, and what it compared on the way."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation

from opdialect.checking.calls import Call, is_element
from opdialect.dialects.shapecalc import values
from opdialect.model.errors import OperatorError
from opdialect.operators.operator import Schema
from opdialect.rules import arithmetic
from opdialect.rules.code import Code
from opdialect.rules.python import RegionWriter, compile_region

_COMPARING = (arith.CmpiOp, arith.CmpfOp, values.EqualOp, values.ContainsOp, values.BroadcastOp)

Comparison = tuple[int, Any, Any]
"""The number of an operation of the rule, and its two operands."""


class Verdict(NamedTuple):
    results: Sequence[Any] | None
    """One for each tensor result. None if the call is refused, or the operator has no rule."""
    refusal: str | None = None
    progress: int = 0
    """The line of the compiled rule that refused, or 0 if a declared constraint did."""
    comparisons: Sequence[Comparison] = ()


class _ReportingWriter(RegionWriter):
    def __init__(self) -> None:
        super().__init__()
        self.sites: list[Operation] = []

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if isinstance(op, _COMPARING):
            left, right = operands = [*map(self.named, operands)]
            self.lines.append(f"compared(({len(self.sites)}, {left}, {right}))")
            self.sites.append(op)
        super().write_op(op, operands)


class Probe:
    def __init__(self, schema: Schema) -> None:
        self.definition = schema.definition
        self._names = [argument.name for argument in schema.definition.arguments]
        self._inference = schema.calls.inference
        self._log: list[Comparison] = []
        self._writer = _ReportingWriter()
        self._origins: dict[int, str] = {}
        self._rule = schema.rule and compile_region(
            schema.rule, self._names, self._writer, compared=self._log.append
        )
        self.constants: list[Any] = []
        """The numbers and strings that the rule mentions."""
        for op in schema.rule.walk() if schema.rule else ():
            if isinstance(op, arith.ConstantOp):
                self.constants.append(arithmetic.constant(op))
            elif isinstance(op, values.ConstantOp):
                self.constants += op.value if isinstance(op.value, tuple) else [op.value]

    def __call__(self, call: Call) -> Verdict:
        try:
            prepared = self._inference.prepare(call)
        except OperatorError as error:
            return Verdict(None, str(error))
        self._log.clear()
        try:
            results = self._rule and self._rule(*prepared)
        except OperatorError as error:
            frame: Any = error.__traceback__
            return Verdict(None, str(error), frame.tb_next.tb_lineno, self._log.copy())
        if any(map(is_element, self.definition.arguments, call)):
            try:
                # Only whole inference asks whether a dtype can hold a number.
                self._inference.results(call)
            except OperatorError as error:
                return Verdict(None, str(error))
        return Verdict(results, None, 0, self._log.copy())

    def symbol(self, site: int) -> str:
        """What a comparison asks, as Python spells it."""
        op = self._writer.sites[site]
        return (isinstance(op, arith.CmpiOp | arith.CmpfOp) and arithmetic.comparison(op)) or "=="

    def suspects(self, verdict: Verdict) -> Sequence[int]:
        """The positions of the arguments behind a refusal."""
        text = verdict.refusal or ""
        if verdict.comparisons:
            site = verdict.comparisons[-1][0]
            if site not in self._origins:
                self._origins[site] = self._writer.origins.of(*self._writer.sites[site].operands)
            text += self._origins[site]
        named = [at for at, name in enumerate(self._names) if f"'{name}'" in text]
        return named or range(len(self._names))
