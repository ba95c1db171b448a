"""The checks of a shape rule that the types leave open, as conditions on named sizes."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation

from opdialect.dialects.shapecalc import regions, values
from opdialect.model import sizes, unknown_sizes
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.errors import OperatorError
from opdialect.model.size_bounds import Bound, names_of
from opdialect.model.sizes import Int, Size
from opdialect.model.vocabulary import Tensor
from opdialect.rules.analysis import Origins
from opdialect.rules.facts import Truth, all_of, any_of, compare, negate
from opdialect.rules.interpreter import Interpreter
from opdialect.rules.paths import Path
from opdialect.rules.residual import CannotSpecialize, is_literal


class OpenChecks(Interpreter):
    """Runs a rule, and collects each check that the interpreter would take to pass."""

    def __init__(self, origins: Origins, tensors: Sequence[Tensor]) -> None:
        """`tensors` are the operands. They exist, so their sizes and their counts fit int64."""
        super().__init__(origins)
        self._required: list[Truth] = []
        self._fitting: list[Int] = []
        for tensor in tensors:
            count = reduce(lambda a, b: unknown_sizes.apply("*", a, b), tensor.shape, 1)
            self._fitting += [*tensor.shape, count]

    def conditions(self) -> list[str]:
        """If all these hold, the rule accepts the call."""
        if self.open_checks:
            raise CannotSpecialize("a check is no condition on sizes")
        return [_spelled(truth) for truth in self._required]

    def require(self, truth: Truth) -> None:
        if (truth := self.facts.decide(truth)) is not True:
            self._required.append(truth)

    def require_int64(self, size: Int) -> None:
        if not isinstance(size, Size) or size.is_from_data or size in self._fitting:
            return
        if not _always_fits(size):
            self.require(compare(size, ">=", INT64_MIN))
            self.require(compare(size, "<=", INT64_MAX))

    def check(self, truth: Truth, error: Callable[[], OperatorError]) -> None:
        self.require(truth)
        others = self.open_checks
        super().check(truth, error)
        self.open_checks = others

    def on_path(
        self, truth: Truth, block: Block | None, arguments: Sequence[Any] = ()
    ) -> Path | OperatorError:
        outer, others, self._required = self._required, self.open_checks, []
        outcome = super().on_path(truth, block, arguments)
        inner, self._required = self._required, outer
        if isinstance(outcome, OperatorError):
            self.open_checks = others
            self.require(negate(truth))
        elif inner:
            self.require(any_of([negate(truth), all_of(inner)]))
        return outcome

    def evaluate(self, op: Operation) -> None:
        """A compiled rule also refuses what overflows int64, and what loops too long."""
        is_loop = isinstance(op, scf.ForOp | regions.CollectOp)
        if is_loop and not is_literal(tuple(self.operands_of(op)[:3])):
            raise CannotSpecialize("the sizes decide how long a loop runs")
        super().evaluate(op)
        if isinstance(op, arith.MuliOp | values.ReduceOp):
            self.require_int64(self.values[op.results[0]])
        elif isinstance(op, values.TensorOp):
            shape = self.values[op.results[0]].shape
            if not isinstance(shape, tuple):
                raise CannotSpecialize("a rank is unknown")
            for size in shape:
                self.require_int64(size)


def _always_fits(size: Size) -> bool:
    """Whether it fits int64 because its names do, as they are sizes of tensors."""
    if size.name is None:
        return False
    ends = tuple(Bound(name, 0, INT64_MAX) for name in sorted(names_of((size.name,))))
    low, high = sizes.bounds(sizes.parse_size(size.name, ends))
    return low >= INT64_MIN and high <= INT64_MAX


def _spelled(truth: Truth) -> str:
    if isinstance(truth, bool) or truth.kind == "opaque":
        raise CannotSpecialize("a check is no condition on sizes")
    first = truth.operands[0]
    match truth.kind:
        case "natural":
            return _comparison(first, ">=", "<=")
        case "zero":
            return _comparison(first, "==", "==")
        case "and":
            return f"({' and '.join(map(_spelled, truth.operands))})"
        case "not" if first.kind == "zero":
            return _comparison(first.operands[0], "!=", "!=")
        case "not" if first.kind == "and":
            return f"({' or '.join(_spelled(negate(each)) for each in first.operands)})"
        case "not":
            return f"not {_spelled(first)}"


def _comparison(size: Size, symbol: str, mirrored: str) -> str:
    """Compares `size` with 0. Negative terms change sides, so `n - 1 >= 0` reads `n >= 1`."""
    if size.name is None:
        raise CannotSpecialize("a check reads a size that has no name")
    left = sizes.polynomial({atoms: times for atoms, times in size.terms.items() if times > 0})
    right = sizes.polynomial({atoms: -times for atoms, times in size.terms.items() if times < 0})
    if isinstance(left, int):
        left, symbol, right = right, mirrored, left
    return f"{sizes.text_of(left)} {symbol} {sizes.text_of(right)}"
