"""Follows the paths through a shape region whose conditions may be unknown.

A branch on an unknown runs both ways and joins. A check that cannot be decided is assumed to
pass, since otherwise there is no result, and what it says of the unknowns is remembered.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from opdialect.dialects.shapecalc import regions
from opdialect.dialects.shapecalc.types import SHAPE, STRING, TENSOR, ListType, element_of
from opdialect.dialects.shapecalc.value_op import ValueOp
from opdialect.model import checked, sizes, unknown_sizes
from opdialect.model.conversions import Unknown
from opdialect.model.errors import OperatorError
from opdialect.model.limits import FOLLOWED_PATHS
from opdialect.model.sizes import Int
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.arithmetic import can_fail
from opdialect.rules.facts import Facts, Truth, compare, in_range, negate
from opdialect.rules.partial import Items, Join, Unsized, length_of

_CASES: dict[type[Operation], Callable[..., Any]] = {}


def interprets(*classes: type[Operation]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers the result of an operation, or the list of them for one with a region."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _CASES.update(dict.fromkeys(classes, function))
        return function

    return register


class Path(NamedTuple):
    """How one run of a block ended."""

    facts: Facts
    results: list[Any]


class PathWalker:
    """Control flow and checks. `Interpreter` adds what the other operations mean."""

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.facts = Facts()
        self.values: dict[SSAValue, Any] = {}
        self.budget = checked.Budget()
        self._forks = 0
        self.open_checks = 0
        """How many checks were assumed, not proved."""
        self.lost_length = False
        """Whether a list of unknown length was met."""

    def run(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.args, arguments, strict=True))
        op = block.first_op
        while op is not None and op.next_op is not None:
            self.evaluate(op)
            op = op.next_op
        return [] if op is None else self.operands_of(op)

    def operands_of(self, op: Operation) -> list[Any]:
        operands = [self.values[operand] for operand in op.operands]
        for position, operand in enumerate(operands):
            if isinstance(operand, Unknown):
                operands[position] = operand = partial.resolve(operand, self.facts)
                self.lost_length |= isinstance(operand, Unsized)
        return operands

    def evaluate(self, op: Operation) -> None:
        outcome = _CASES.get(type(op), PathWalker.by_meaning)(self, op, *self.operands_of(op))
        if op.regions:
            self.values.update(zip(op.results, outcome, strict=True))
        elif op.results:
            self.values[op.results[0]] = outcome

    def by_meaning(self, op: ValueOp, *operands: Any) -> Any:
        """What the declaration of `op` tells: nothing but the type, unless all is known."""
        meaning = op.meaning
        if not partial.is_known(operands):
            if can_fail(op):
                self.open_checks += 1
            return partial.unknown(op.results[0].type)
        if op.blamed:
            return self.concretely(meaning, *operands, blame=op.blamed)
        return meaning(*operands)

    def check(self, truth: Truth, error: Callable[[], OperatorError]) -> None:
        truth = self.facts.decide(truth)
        if truth is not True:
            self.open_checks += 1
        if not self.facts.assume(truth):
            raise error()

    def concretely(
        self, function: Callable[..., Any], *arguments: Any, blame: Iterable[SSAValue]
    ) -> Any:
        """Calls a function of `model.checked`; whom to blame is worked out only if it fails."""
        try:
            return function(*arguments, "")
        except OperatorError as error:
            raise OperatorError(f"{error}{self.origins.of(*blame)}") from None

    def extreme(self, function: str, left: Int, right: Int) -> Int:
        return unknown_sizes.shortened(sizes.extreme(function, left, right, self.facts.bounds))

    def on_path(
        self, truth: Truth, block: Block | None, arguments: Sequence[Any] = ()
    ) -> Path | OperatorError:
        """Runs `block` as if `truth` held, and leaves the facts as they were."""
        before, self.facts = self.facts, self.facts.copy()
        self.budget.spend(1)
        self._forks += 1
        try:
            if not self.facts.assume(truth):
                return OperatorError("the arguments contradict each other")
            results = self.run(block, arguments) if block else []
            return Path(self.facts, results)
        except OperatorError as error:
            self.budget.spend(0)  # Raises again if it was the budget that ran out.
            self.open_checks += 1
            return error
        finally:
            self.facts = before

    @interprets(scf.IfOp)
    def _if(self, op: scf.IfOp, condition: Truth) -> list[Any]:
        blocks = [region.first_block for region in op.regions]
        if isinstance(condition, bool):
            block = blocks[0] if condition else blocks[1]
            return self.run(block, ()) if block else []
        paths = [*map(self.on_path, (condition, negate(condition)), blocks)]
        match [path for path in paths if not isinstance(path, OperatorError)]:
            case [(first, then), (second, otherwise)]:
                self.facts = first.shared_with(second)
                return [*map(Join(condition, first, second), then, otherwise, op.result_types)]
            case [(facts, results)]:
                self.facts = facts
                return results
        raise next(path for path in paths if isinstance(path, OperatorError))

    def _can_follow(self) -> bool:
        """Whether a loop is still run turn by turn. The rest of it is summed up."""
        return self._forks < FOLLOWED_PATHS

    @interprets(scf.ForOp)
    def _for(self, op: scf.ForOp, start: Int, stop: Int, step: Int, *initial: Any) -> list[Any]:
        carried = list(initial)
        if isinstance(span := stop - start, int) and isinstance(step, int):
            for offset in self.budget.range(span, 0, step):
                if not self._can_follow():
                    start += offset
                    break
                carried = self.run(op.body.block, [start + offset, *carried])
            else:
                return carried
        if not (isinstance(step, int) and step > 0):
            self.open_checks += 1
        widening = _Widening()
        while True:
            index = unknown_sizes.fresh(self.facts.bounds(start)[0])
            path = self.on_path(in_range(index, start, stop), op.body.block, [index, *carried])
            if isinstance(path, OperatorError):
                return carried
            widening.changed = False
            carried = [*map(widening, carried, path.results, op.result_types)]
            if not widening.changed:
                return carried

    @interprets(regions.CollectOp)
    def _collect(self, op: regions.CollectOp, count: Int) -> list[Items]:
        element = element_of(op.results[0].type)
        turns = self.budget.range(count) if isinstance(count, int) else ()
        parts = [self.run(op.body.block, [turn])[0] for turn in turns if self._can_follow()]
        if isinstance(count, int) and len(parts) == len(turns):
            if not op.flatten:
                return [tuple(parts)]
            if all(isinstance(part, tuple) for part in parts):
                return [tuple([item for part in parts for item in part])]
            return [partial.unsized_like(sum(map(length_of, parts)), element, *parts)]
        since, index = next(unknown_sizes.serials), unknown_sizes.fresh()
        path = self.on_path(compare(index, "<", count), op.body.block, [index])
        if isinstance(path, OperatorError):
            self.check(compare(count, "<=", 0), lambda: path)
            return [()]
        (part,) = path.results
        if op.flatten:
            return [Unsized(unknown_sizes.fresh(), partial.any_element(element, part), since)]
        return [Unsized(self.extreme("max", count, 0), part, since)]


class _Widening:
    """Forgets whatever one turn of a loop changes, until nothing more changes."""

    def __init__(self) -> None:
        self.forgotten: list[Any] = []
        self.changed = False

    def __call__(self, before: Any, after: Any, type: Attribute) -> Any:
        if before is after or any(before is value for value in self.forgotten):
            return before
        if type == TENSOR:
            shape = self(before.shape, after.shape, SHAPE)
            return partial.partial_tensor(shape, self(before.dtype, after.dtype, STRING))
        if isinstance(type, ListType):
            if isinstance(before, tuple) and isinstance(after, tuple) and len(before) == len(after):
                return tuple([self(a, b, type.element) for a, b in zip(before, after, strict=True)])
        elif before == after and before.__class__ is after.__class__:
            return before
        self.forgotten.append(value := partial.unknown(type))
        self.changed = True
        return value
