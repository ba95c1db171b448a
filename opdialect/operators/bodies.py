"""What can be wrong with the body of a composite, whether it was written in Python or as text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from xdsl.ir import Operation, Region

from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.shapecalc import values
from opdialect.model.definition import Definition
from opdialect.model.errors import OperatorError
from opdialect.rules.writes import written_arguments


class Composite(Protocol):
    definition: Definition

    @property
    def is_built_in(self) -> bool: ...

    @cached_property
    def own_body(self) -> Region | None: ...

    def callee(self, name: str) -> "Composite": ...


def body_problems(operator: Composite, body: Region) -> Iterator[tuple[Operation, str]]:
    if problems := [*_malformed(operator, body)]:
        yield from problems
        return
    definition = operator.definition
    for call, position in written_arguments(body, lambda name: operator.callee(name).definition):
        if not (argument := definition.arguments[position]).written:
            yield (
                call,
                f"'{call.operator}' writes '{argument.name}', which '{definition.name}' does not "
                "declare as written; clone it, or name it in inplace= or writes=",
            )
    visited: set[Composite] = set()
    for call in applications(body):
        if _reaches(operator.callee(call.operator), operator, visited):
            is_direct = call.operator == definition.op_name
            route = "" if is_direct else f" through '{call.operator}'"
            yield call, f"the body of '{definition.name}' calls itself{route}, so it has no end"


def _malformed(operator: Composite, body: Region) -> Iterator[tuple[Operation, str]]:
    for op in body.walk():
        if isinstance(op, values.TensorOp | values.DataDependentOp):
            yield op, "a body gets its tensors from operators; only a shape rule describes them"
    for call in applications(body):
        try:
            if problem := call.misfit(operator.callee(call.operator).definition):
                yield call, problem
        except OperatorError as error:
            yield call, str(error)


def _reaches(start: Composite, goal: Composite, visited: set[Composite]) -> bool:
    pending = [start]
    while pending:
        if (operator := pending.pop()) is goal:
            return True
        # No built-in body calls a user's operator, so those need not be compiled.
        if operator not in visited and (goal.is_built_in or not operator.is_built_in):
            visited.add(operator)
            with suppress(OperatorError):  # An unknown callee is reported at its own call.
                calls = applications(operator.own_body)
                pending += (operator.callee(call.operator) for call in calls)
    return False
