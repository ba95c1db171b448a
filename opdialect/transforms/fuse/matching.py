"""Walks a pattern and a program backwards together, and backtracks over the ways that they fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, cast

from xdsl.ir import Operation, OpResult, SSAValue

from opdialect.model.limits import FUSION_NEIGHBOURS, FUSION_STEPS
from opdialect.operators.operator import OperatorUse
from opdialect.transforms.fuse.calls import CallReader, Given, Scalar, same_scalar
from opdialect.transforms.fuse.patterns import (
    Application,
    Choice,
    Derived,
    Members,
    Node,
    Parameter,
    Pattern,
    Result,
    Wildcard,
    options_of,
)
from opdialect.transforms.fuse.spellings import Arguments, names_for, spellings


class Goal(NamedTuple):
    """That `node` fits `given`, which is the argument at `position` of `call`, here `user`."""

    node: Node
    given: Given
    user: Operation
    call: Application
    position: int


@dataclass(slots=True)
class Attempt:
    """A match in progress, and once it has no goals a finished one."""

    goals: list[Goal]
    bound: dict[int, Given]
    """By the positions of the parameters."""
    guessed: dict[int, Any]
    """Values that would explain a number which the body derives from a parameter."""
    pairs: dict[tuple[Application, OperatorUse], None]
    """The operations that calls fit. One may fit several, where only one side repeats itself."""
    results: dict[int, tuple[Result, Operation] | None]
    """By the positions of the composite's results. None for one that no call computes."""

    def fork(self) -> "Attempt":
        return Attempt(
            self.goals.copy(),
            self.bound.copy(),
            self.guessed.copy(),
            self.pairs.copy(),
            self.results.copy(),
        )


class Mismatch(NamedTuple):
    progress: int
    """How many operations did fit."""
    goal: Goal | None
    """None if all that is missing is a further result."""


class Matcher:
    def __init__(self, reader: CallReader) -> None:
        self.closest: Mismatch | None = None
        """Of the latest search that has ended: where the attempt that came furthest failed."""
        self._reader = reader
        self._spellings: dict[Operation, dict[type[OperatorUse], list[Arguments]]] = {}

    def forget(self, op: Operation) -> None:
        """For when `op` is erased, or gets another operand."""
        self._spellings.pop(op, None)

    def matches(
        self, pattern: Pattern, root: OperatorUse, bound: dict[int, Given]
    ) -> Iterator[Attempt]:
        """Each way in which `pattern` fits with `root` as a result, and `bound` as it is."""
        pending: list[Attempt] = []
        for position, result in reversed(pattern.roots):
            start = Attempt([], bound.copy(), {}, {}, {position: (result, root)})
            if self._enter(start, result.call, root, pending):
                pending.append(start)
        closest, steps = None, FUSION_STEPS
        while pending and steps > 0:
            attempt, failed = pending.pop(), None
            goals = attempt.goals
            while goals and failed is None:
                goal = goals.pop()
                steps -= 1
                if steps < 0 or not self._meets(attempt, goal, pending):
                    failed = goal
            if failed is None and len(attempt.results) == len(pattern.results):
                yield attempt
                continue
            if failed is None and (further := self._with_next_result(pattern, attempt)):
                pending += reversed(further)
                steps -= len(further)
            if closest is None or len(attempt.pairs) > closest.progress:
                progress = len({op for _, op in attempt.pairs})
                if closest is None or progress > closest.progress:
                    closest = Mismatch(progress, failed)
        self.closest = closest

    def _meets(self, attempt: Attempt, goal: Goal, pending: list[Attempt]) -> bool:
        """Takes one step. Other ways to take it go into `pending`."""
        node, given = goal.node, goal.given
        match node:
            case Result():
                if isinstance(given, tuple) and given:
                    given = given[0]
                if not isinstance(given, OpResult) or node.index not in (None, given.index):
                    return False
                # `_enter` refuses any other operation by its name.
                return self._enter(attempt, node.call, cast(OperatorUse, given.op), pending)
            case Parameter():
                return _bind(attempt, node, given)
            case Scalar():
                return isinstance(given, Scalar) and same_scalar(node, given)
            case Wildcard():
                return node.is_tensor or isinstance(given, Scalar)
            case Derived():
                if isinstance(given, Scalar) and isinstance(given.value, int | float):
                    with suppress(ArithmeticError):
                        attempt.guessed[node.parameter.position] = node.undo(given.value)
                return isinstance(given, Scalar)
            case Members():
                members = _members(given)
                if members is None or len(members) != len(node.members):
                    return False
                pairs = zip(node.members, members, strict=True)
                attempt.goals += [Goal(*pair, *goal[2:]) for pair in pairs]
                return True
            case Choice():
                options = [each for each in options_of(node) if _may_fit(each, given)]
                for option in reversed(options[1:]):
                    pending.append(other := attempt.fork())
                    other.goals.append(Goal(option, *goal[1:]))
                attempt.goals += [Goal(option, *goal[1:]) for option in options[:1]]
                return bool(options)

    def _enter(
        self, attempt: Attempt, call: Application, op: OperatorUse, pending: list[Attempt]
    ) -> bool:
        """Pairs `call` with `op`, and makes goals of their arguments."""
        if (call, op) in attempt.pairs:
            return True
        if call.operator.name not in names_for(op.name):
            return False
        known = self._spellings.setdefault(op, {})
        if (ways := known.get(call.operator)) is None:
            ways = known[call.operator] = spellings(
                op, self._reader.arguments_of(op), call.operator
            )
        if not ways:
            return False
        if len(ways) > 1:
            fitting = [sum(map(_may_fit, call.arguments, way)) for way in ways]
            best = max(fitting)
            ways = [way for way, count in zip(ways, fitting, strict=True) if count == best]
        attempt.pairs[call, op] = None
        for way in reversed(ways[1:]):
            pending.append(other := attempt.fork())
            other.goals += _goals(call, op, way)
        attempt.goals += _goals(call, op, ways[0])
        return True

    def _with_next_result(self, pattern: Pattern, attempt: Attempt) -> list[Attempt]:
        """The ways to go on with the first result of the composite that has no operation yet."""
        position = next(at for at in range(len(pattern.results)) if at not in attempt.results)
        options = pattern.results[position]
        further: list[Attempt] = []
        for result in options:
            if not isinstance(result, Result):
                continue
            paired = [op for call, op in attempt.pairs if call is result.call]
            for op in paired or _neighbours(attempt):
                if result.call.operator.name in names_for(op.name):
                    other = attempt.fork()
                    other.results[position] = (result, op)
                    if self._enter(other, result.call, op, further):
                        further.append(other)
        if not all(isinstance(option, Result) for option in options):
            further.append(other := attempt.fork())
            other.results[position] = None
        return further


def _goals(call: Application, op: Operation, arguments: Arguments) -> list[Goal]:
    """Last first, so that the first argument is the next to be met."""
    nodes = call.arguments
    return [Goal(nodes[at], arguments[at], op, call, at) for at in range(len(nodes) - 1, -1, -1)]


def may_be(call: Application, op: Operation, depth: int = 3) -> bool:
    """A look at the names of `op` and of what it reads, which rules out most operations."""
    if call.operator.name not in names_for(op.name):
        return False
    for node in call.arguments if depth else ():
        if type(node) is Result:
            for operand in op.operands:
                if type(operand) is OpResult and may_be(node.call, operand.op, depth - 1):
                    break
            else:
                return False
    return True


def _may_fit(node: Node, given: Given) -> bool:
    """A quick look, which spares most forks."""
    match node:
        case Result() if isinstance(given, OpResult):
            return node.call.operator.name in names_for(given.op.name)
        case Result():
            return isinstance(given, tuple)
        case Parameter() | Wildcard():
            return node.is_tensor or isinstance(given, Scalar)
        case Scalar() | Derived():
            return isinstance(given, Scalar)
    return True


def _bind(attempt: Attempt, parameter: Parameter, given: Given) -> bool:
    """Two scalars always agree here. Specialising the body shows whether one serves for both."""
    is_scalar = isinstance(given, Scalar)
    if not (parameter.is_tensor or is_scalar):
        return False
    earlier = attempt.bound.setdefault(parameter.position, given)
    if isinstance(earlier, Scalar) and isinstance(given, Scalar):
        if earlier.dtype and not given.dtype and not parameter.is_tensor:
            attempt.bound[parameter.position] = given  # The earlier one may have been rounded.
        return True
    return earlier is given or (isinstance(given, tuple) and earlier == given)


def _members(given: Given) -> list[Given] | None:
    if isinstance(given, tuple):
        return list(given)
    if isinstance(given, Scalar) and isinstance(given.value, tuple):
        return [*map(Scalar, given.value)]
    return [given] if isinstance(given, Scalar) else None


def _neighbours(attempt: Attempt) -> list[OperatorUse]:
    """The nearest uses of operators that depend on what is matched, or on its arguments."""
    found: dict[OperatorUse, None] = {op: None for _, op in attempt.pairs}
    values: list[SSAValue] = [result for op in found for result in op.results]
    values += [given for given in attempt.bound.values() if isinstance(given, SSAValue)]
    most = len(found) + FUSION_NEIGHBOURS
    for value in values:
        for use in islice(value.uses, FUSION_NEIGHBOURS):
            if isinstance(user := use.operation, OperatorUse) and user not in found:
                found[user] = None
                values += user.results
        if len(found) >= most:
            break
    return list(found)
