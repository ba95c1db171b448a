"""Spells what a stub does to its arguments before the dispatch.

The steps on an argument, or on the members of a dtype group, stand under one quick test, which
holds only if none of them would change or refuse anything.

A stub whose guard has a key settles only the Python types of its arguments on every call. The
checks of their values run with the guard, as far as the key tells those values apart.
"""

from collections.abc import Collection, Mapping, Sequence

from xdsl.ir import SSAValue

from opdialect.backends.python import scalars
from opdialect.backends.python.source import Condition, FunctionSource
from opdialect.backends.python.target import NOTHING, Spelling, Target
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.types import TENSOR, Form

_Step = pyboost.ArgumentStep | pyboost.PromoteOp


class ArgumentWriter:
    def __init__(
        self,
        function: FunctionSource,
        target: Target,
        stub: pyboost.StubOp,
        parameters: Mapping[pyboost.ArgumentOp, str],
    ) -> None:
        self.function = function
        self.module = function.module
        self.target = target
        self.parameters = parameters
        self.steps = [op for op in stub.body.ops if isinstance(op, _Step) and op.operands]
        self.converts = {op.argument: op for op in self.steps if isinstance(op, pyboost.ConvertOp)}
        self.names: dict[SSAValue, str] = {op.results[0]: name for op, name in parameters.items()}
        """The variable that holds each value. The steps on an argument rebind its parameter."""
        for op in self.steps:
            for operand, result in zip(op.operands, op.results, strict=True):
                self.names[result] = self.names[operand]
        self.given = dict(parameters)
        """The variable that holds each argument as the caller gave it."""
        self._deferred: list[str] = []

    def form(self, argument: pyboost.ArgumentOp) -> Form:
        return Form.of(self._converted(argument).type)

    def write(
        self,
        written: Sequence[pyboost.ArgumentOp],
        always_writes: bool,
        keyed: Collection[pyboost.ArgumentOp],
    ) -> None:
        """Of the `keyed` arguments, leaves to `write_deferred` all that it can."""
        leaders = self._group_leaders()
        for argument, parameter in self.parameters.items():
            if self.form(argument).element == TENSOR:
                self.given[argument] = self.function.scope.claim(f"given_{parameter}")
                self.function.add(f"{self.given[argument]} = {parameter}")
        groups: dict[pyboost.ArgumentOp, list[Spelling]] = {op: [] for op in self.parameters}
        for op in self.steps:
            argument, spelling = pyboost.argument_of(op), self._spell(op)
            if spelling.brief and argument in keyed:
                self._deferred += self._unless_none(argument, spelling).statements
                spelling = spelling.brief
            if not isinstance(op, pyboost.PromoteOp):
                spelling = self._unless_none(argument, spelling)
            groups[leaders[argument]].append(spelling)
        for argument in written:
            value, name = self._converted(argument), self.given[argument]
            spelling = self.target.writable(argument.keyword, value, name, always_writes)
            spelling = self._unless_none(argument, spelling)
            groups[leaders[argument]].append(spelling)
            if argument in keyed:
                self._deferred += spelling.statements
        for spellings in groups.values():
            self._write_unless_skipped(spellings)

    def write_deferred(self) -> None:
        self.function.add(*self._deferred)

    def _converted(self, argument: pyboost.ArgumentOp) -> SSAValue:
        return self.converts.get(argument, argument).results[0]

    def _group_leaders(self) -> dict[pyboost.ArgumentOp, pyboost.ArgumentOp]:
        """For each argument, the first of those that promotions connect it with."""
        leaders = {op: op for op in self.parameters}
        for op in self.steps:
            if isinstance(op, pyboost.PromoteOp):
                joined = {leaders[pyboost.argument_of(op, at)] for at in range(len(op.operands))}
                first = min(joined, key=lambda argument: argument.position)
                leaders = {key: first if old in joined else old for key, old in leaders.items()}
        return leaders

    def _spell(self, op: _Step) -> Spelling:
        names = [self.names[operand] for operand in op.operands]
        if isinstance(op, pyboost.PromoteOp):
            return self.target.promote(op, names)
        (name,), is_tensor = names, self.form(op.argument).element == TENSOR
        match op:
            case pyboost.HandleOp():
                return scalars.handle(self.module, op, name)
            case pyboost.ConvertOp() if is_tensor:
                return self.target.convert(self.function, op, name)
            case pyboost.ConvertOp():
                return scalars.convert(self.function, op, name)
            case pyboost.CheckOp() if is_tensor:
                return self.target.check(op, name)._replace(brief=NOTHING)
            case pyboost.CheckOp():
                return scalars.check(self.module, op, name)._replace(brief=NOTHING)
            case _:
                # Kernels take any strides, so `pyboost.contiguous` has nothing to do.
                return NOTHING

    def _unless_none(self, argument: pyboost.ArgumentOp, spelling: Spelling) -> Spelling:
        if not self.form(argument).optional or not spelling.statements:
            return spelling
        is_none, tests = Condition.identical(self.parameters[argument], "None"), spelling.skip_if
        statements = [f"if {is_none.fails}:", *(f"    {line}" for line in spelling.statements)]
        return Spelling(statements, [is_none.or_all(*tests)] if tests else tests)

    def _write_unless_skipped(self, spellings: Sequence[Spelling]) -> None:
        statements = [line for spelling in spellings for line in spelling.statements]
        tests = [test for spelling in spellings for test in spelling.skip_if or ()]
        if any(spelling.skip_if is None for spelling in spellings) or not tests:
            self.function.add(*statements)
            return
        if len(tests) == 1:
            self.function.add(f"if {tests[0].fails}:")
        else:
            self.function.wrapped("if not (", [test.holds for test in tests], "):", " and ")
        with self.function.block():
            self.function.add(*statements)
