"""Conditions on unknowns, and what a path through a rule has learnt about them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import gcd, inf
from typing import Any, Literal, TypeAlias

from opdialect.model import sizes, unknown_sizes
from opdialect.model.conversions import Unknown
from opdialect.model.polynomials import Atom, Bounds, interval
from opdialect.model.sizes import Int, Size

Truth: TypeAlias = "bool | Condition"

_WIDEST = 64
"""A condition over more comparisons than this is forgotten."""


@dataclass(frozen=True)
class Condition(Unknown):
    """`zero` or `natural` of one size, `not` of one condition, `and` of several, or `opaque`."""

    kind: Literal["zero", "natural", "not", "and", "opaque"]
    operands: tuple[Any, ...]
    weight: int = 1

    def __repr__(self) -> str:
        return "?"


def opaque() -> Condition:
    return Condition("opaque", (next(unknown_sizes.serials),))


def negate(truth: Truth) -> Truth:
    if isinstance(truth, bool):
        return not truth
    if truth.kind == "natural":
        return Condition("natural", (-1 - truth.operands[0],))
    return truth.operands[0] if truth.kind == "not" else Condition("not", (truth,), truth.weight)


def all_of(truths: Iterable[Truth]) -> Truth:
    undecided: list[Condition] = []
    for truth in truths:
        if truth is False:
            return False
        if truth is not True and truth not in undecided[:_WIDEST]:
            undecided.append(truth)
    if len(undecided) < 2:
        return undecided[0] if undecided else True
    weight = sum(condition.weight for condition in undecided)
    return Condition("and", tuple(undecided), weight) if weight <= _WIDEST else opaque()


def any_of(truths: Iterable[Truth]) -> Truth:
    return negate(all_of(map(negate, truths)))


def compare(left: Int, symbol: str, right: Int) -> Truth:
    if symbol in ("!=", "<", ">"):
        return negate(compare(left, {"!=": "==", "<": ">=", ">": "<="}[symbol], right))
    difference = right - left if symbol == "<=" else left - right
    if isinstance(difference, int):
        return difference == 0 if symbol == "==" else difference >= 0
    if symbol != "==":
        return Condition("natural", (difference,))
    return Condition("zero", (difference if _factor(difference)[0] > 0 else -difference,))


def _factor(size: Size) -> tuple[int, Size, int]:
    """`scale`, `core` and `offset` such that `size == scale * core + offset`.

    Sizes that differ only in scale and offset have the same core, under which facts are kept.
    """
    terms = {monomial: factor for monomial, factor in size.terms.items() if monomial}
    scale = gcd(*terms.values()) * (1 if next(iter(terms.values())) > 0 else -1)
    core = sizes.polynomial({monomial: factor // scale for monomial, factor in terms.items()})
    assert isinstance(core, Size)
    return scale, core, size.terms.get((), 0)


def in_range(value: Int, low: Int, stop: Int) -> Truth:
    return all_of([compare(value, ">=", low), compare(value, "<", stop)])


@dataclass
class Facts:
    equal: dict[str, Int] = field(default_factory=dict[str, Int])
    """Atoms, by text, that turned out to be something else."""
    ranges: dict[Size, Bounds] = field(default_factory=dict[Size, Bounds])
    """The bounds of cores, as `_factor` gives them."""
    truths: dict[Condition, bool] = field(default_factory=dict[Condition, bool])

    def copy(self) -> "Facts":
        return Facts(dict(self.equal), dict(self.ranges), dict(self.truths))

    def shared_with(self, other: "Facts") -> "Facts":
        """What holds whichever of two paths was taken."""
        return Facts(
            {text: value for text, value in self.equal.items() if other.equal.get(text) == value},
            {
                core: (min(low, other.ranges[core][0]), max(high, other.ranges[core][1]))
                for core, (low, high) in self.ranges.items()
                if core in other.ranges
            },
            {key: truth for key, truth in self.truths.items() if other.truths.get(key) is truth},
        )

    def simplify(self, value: Int) -> Int:
        if not isinstance(value, Size) or not self.equal:
            return value
        # Each round removes an atom for good, since none is ever solved in terms of itself.
        for _ in self.equal:
            value, before = (
                unknown_sizes.shortened(sizes.substitute(value, self._relevant(value))),
                value,
            )
            if value == before:
                break
        return value

    def _relevant(self, value: Int) -> dict[str, Int]:
        known: dict[str, Int] = {}
        for atom in value.atoms() if isinstance(value, Size) else ():
            if atom in self.equal:
                known[atom] = self.equal[atom]
            for operand in atom.operands:
                known |= self._relevant(operand)
        return known

    def bounds(self, value: Int) -> Bounds:
        value = self.simplify(value)
        return sizes.refined_bounds(value, self._rough) if self.ranges else sizes.bounds(value)

    def _rough(self, size: Size) -> Bounds:
        low, high = interval(size.terms, self._atom_bounds)
        scale, core, offset = _factor(size)
        if core in self.ranges:
            ends = [scale * end + offset for end in self.ranges[core]]
            low, high = max(low, min(ends)), min(high, max(ends))
        return low, high

    def _atom_bounds(self, atom: Atom) -> Bounds:
        low, high = self.ranges.get(sizes.of_atom(atom), (-inf, inf))
        return max(low, atom.low), min(high, atom.high)

    def decide(self, truth: Truth) -> Truth:
        """True or False if the facts settle it, and otherwise what is still open of it."""
        if isinstance(truth, bool):
            return truth
        match truth.kind:
            case "not":
                truth = negate(self.decide(truth.operands[0]))
            case "and":
                truth = all_of(map(self.decide, truth.operands))
            case "natural":
                low, high = self.bounds(size := self.simplify(truth.operands[0]))
                return low >= 0 or (high >= 0 and compare(size, ">=", 0))
            case "zero":
                low, high = self.bounds(size := self.simplify(truth.operands[0]))
                if low == high or not low <= 0 <= high:
                    return low == high == 0
                assert isinstance(size, Size)
                scale, _, offset = _factor(size)
                truth = offset % scale == 0 and compare(size, "==", 0)
        return truth if isinstance(truth, bool) else self.truths.get(truth, truth)

    def assume(self, truth: Truth) -> bool:
        """Learns that `truth` holds. False if it cannot."""
        truth = self.decide(truth)
        if isinstance(truth, bool):
            return truth
        (first, *_) = truth.operands
        match truth.kind:
            case "and":
                return all(self.assume(part) for part in truth.operands)
            case "natural":
                return self._assume_natural(first)
            case "zero":
                return self._assume_zero(first)
            case "not":
                self.truths[first] = False
                if first.kind == "zero" and 0 in (ends := self.bounds(size := first.operands[0])):
                    return self.assume(compare(size, ">" if ends[0] == 0 else "<", 0))
            case _:
                self.truths[truth] = True
        return True

    def _assume_natural(self, size: Size) -> bool:
        scale, core, offset = _factor(size)
        low, high = self.bounds(core)
        if scale > 0:
            low = max(low, -(offset // scale))
        else:
            high = min(high, offset // -scale)
        if low == high:
            return self._assume_zero(core - int(low))
        self.ranges[core] = (low, high)
        return low <= high

    def _assume_zero(self, size: Int) -> bool:
        if isinstance(size, int):
            return size == 0
        scale, core, offset = _factor(size)
        value = -offset // scale
        # Anonymous unknowns give way to names, and later names to earlier ones.
        lone = [(term[0], factor) for term, factor in core.terms.items() if len(term) == 1]
        for atom, factor in sorted(lone, key=lambda pair: (pair[0].serial, pair[0]))[::-1]:
            solution = (value - core) * factor + sizes.of_atom(atom)
            is_free = isinstance(solution, int) or (
                not atom.function and sizes.substitute(solution, {atom: 1}) == solution
            )
            if abs(factor) == 1 and is_free:
                low, high = self._atom_bounds(atom)
                self.equal[atom] = solution
                ends = (">=", low), ("<=", high)
                return all(
                    self.assume(compare(solution, symbol, int(end)))
                    for symbol, end in ends
                    if abs(end) != inf
                )
        self.ranges[core] = (value, value)
        return True
