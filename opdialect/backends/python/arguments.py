"""Spells what a stub does to its arguments before the dispatch.

The steps on an argument, or on the members of a dtype group, stand under one quick test, which
holds only if none of them would change or refuse anything.

A shape rule is a pure function of shapes, dtypes and attributes. Where it is slow, the stub
remembers those that have passed. It then settles only the Python types of its arguments on every
call, and leaves the checks of their values to run with the rule.
"""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import SSAValue

from opdialect.backends.python import scalars
from opdialect.backends.python.regions import seen_of
from opdialect.backends.python.source import FunctionSource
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
            self.names.update(
                zip(op.results, map(self.names.__getitem__, op.operands), strict=True)
            )
        self.given = dict(parameters)
        """The variable that holds each argument as the caller gave it."""
        self._deferred: list[str] = []

    def form(self, argument: pyboost.ArgumentOp) -> Form:
        return Form.of(self._converted(argument).type)

    def write(
        self,
        written: Sequence[pyboost.ArgumentOp],
        always: bool,
        remembered: Iterable[pyboost.ArgumentOp],
    ) -> None:
        """Of the `remembered` arguments, leaves to `write_deferred` all that it can."""
        leaders, remembered = self._group_leaders(), set(remembered)
        for argument, parameter in self.parameters.items():
            if self.form(argument).element == TENSOR:
                self.given[argument] = self.function.scope.claim(f"given_{parameter}")
                self.function.add(f"{self.given[argument]} = {parameter}")
        groups: dict[pyboost.ArgumentOp, list[Spelling]] = {op: [] for op in self.parameters}
        for op in self.steps:
            argument, spelling = pyboost.argument_of(op), self._spell(op)
            if spelling.brief and argument in remembered:
                self._deferred += self._unless_none(argument, spelling).statements
                spelling = spelling.brief
            if not isinstance(op, pyboost.PromoteOp):
                spelling = self._unless_none(argument, spelling)
            groups[leaders[argument]].append(spelling)
        for argument in written:
            value, name = self._converted(argument), self.given[argument]
            spelling = self._unless_none(
                argument, self.target.writable(argument.keyword, value, name, always)
            )
            groups[leaders[argument]].append(spelling)
            if argument in remembered:
                self._deferred += spelling.statements
        for spellings in groups.values():
            self._write_guarded(spellings)

    def write_deferred(self) -> None:
        self.function.add(*self._deferred)

    def remembered(
        self, operands: Sequence[SSAValue], seen: Sequence[SSAValue]
    ) -> dict[pyboost.ArgumentOp, list[str]]:
        """What to remember of each argument, for a rule that has `operands` as `seen`."""
        inside = {self.names[outer]: inner for outer, inner in zip(operands, seen, strict=True)}
        ranked = {op.argument for op in self.steps if isinstance(op, pyboost.CheckOp) and op.ranks}
        parts = {
            argument: seen_of(self.module, inside[name], name, argument in ranked)
            for argument, name in self.parameters.items()
            if name in inside
        }
        return {argument: found for argument, found in parts.items() if found}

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
        name, tests = self.parameters[argument], spelling.skip_if
        statements = [f"if {name} is not None:", *(f"    {line}" for line in spelling.statements)]
        return Spelling(statements, tests and [f"({name} is None or {' and '.join(tests)})"])

    def _write_guarded(self, spellings: Sequence[Spelling]) -> None:
        statements = [line for spelling in spellings for line in spelling.statements]
        tests = [test for spelling in spellings for test in spelling.skip_if or ()]
        if any(spelling.skip_if is None for spelling in spellings) or not tests:
            self.function.add(*statements)
            return
        if len(tests) == 1 and tests[0].startswith("("):
            self.function.add(f"if not {tests[0]}:")
        elif len(tests) == 1 and tests[0].count(" is ") == 1:
            self.function.add(f"if {tests[0].replace(' is ', ' is not ')}:")
        else:
            self.function.wrapped("if not (", tests, "):", " and ")
        with self.function.block():
            self.function.add(*statements)
