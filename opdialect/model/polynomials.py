"""The terms that a `Size` is made of: sums of products of atoms, with integer factors."""

from collections.abc import Callable, Mapping
from functools import reduce
from math import inf
from typing import Any, Self, TypeAlias

Bounds: TypeAlias = tuple[float, float]
"""The least and the greatest value. Each is an int, or infinite."""

_HUGE = 1 << 256
"""A bound past this is loosened, so that products of bounds stay within what a float holds."""

_HIGHEST_EXPANDED = 4
"""The greatest degree of a polynomial that is multiplied out to find its bounds."""


class Atom(str):
    """A name, an anonymous unknown such as `?7`, or `//`, `%`, `min` or `max` of two sizes.

    It is its own text, so atoms sort, compare and hash as fast as strings do.
    """

    low: float
    high: float
    serial: int
    """When its newest anonymous unknown was made; 0 if it has none."""
    function: str | None
    operands: tuple[Any, ...]
    other_form: Any = None
    """A formula of other atoms that equals it, once `model.sizes` has worked that out."""

    def __new__(
        cls,
        text: str,
        low: float = 0,
        high: float = inf,
        serial: int = 0,
        function: str | None = None,
        operands: tuple[Any, ...] = (),
    ) -> Self:
        atom = super().__new__(cls, text)
        atom.low, atom.high, atom.serial = low, high, serial
        atom.function, atom.operands = function, operands
        return atom

    @property
    def is_extreme(self) -> bool:
        return self.function in ("min", "max")


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]
"""The factor of each product of atoms. The empty product holds the constant."""


def in_order(terms: Terms) -> dict[Monomial, int]:
    """Without zeros, and with the highest degree first, so that the constant is last."""
    kept = [term for term in terms.items() if term[1]]
    if len(kept) > 1:
        kept.sort(key=lambda term: (-len(term[0]), term[0]))
    return dict(kept)


def add(left: Terms, right: Terms, sign: int = 1) -> Terms:
    terms = dict(left)
    for monomial, factor in right.items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return terms


def multiply(left: Terms, right: Terms) -> Terms:
    terms: dict[Monomial, int] = {}
    for first, first_factor in left.items():
        for second, second_factor in right.items():
            monomial = tuple(sorted(first + second))
            terms[monomial] = terms.get(monomial, 0) + first_factor * second_factor
    return terms


def spell(terms: Terms) -> str:
    """As Python would read it."""
    text = ""
    for monomial, factor in terms.items():
        factors = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
        # Without brackets, 2*a//3 and -a//3 would divide more than the atom does.
        alone = len(monomial) == 1 and not factors and (factor > 0 or text)
        for atom in monomial:
            bare = alone or atom.function not in ("//", "%")
            factors.append(str(atom) if bare else f"({atom})")
        if factor < 0:
            text += "-"
        elif text:
            text += "+"
        text += "*".join(factors)
    return text


def own_bounds(atom: Atom) -> Bounds:
    return atom.low, atom.high


def interval(terms: Terms, bounds_of: Callable[[Atom], Bounds] = own_bounds) -> Bounds:
    """Bounds that take the atoms to be independent of each other."""
    low, high = _term_by_term(terms, bounds_of)
    if not 1 < len(next(iter(terms), ())) <= _HIGHEST_EXPANDED:
        return low, high
    ends = {atom: bounds_of(atom) for monomial in terms for atom in monomial}
    signs = {factor > 0 for monomial, factor in terms.items() if monomial}
    if len(signs) == 1 or any(least == -inf for least, _ in ends.values()):
        return low, high
    # Where n is at least 1, 2*n*n - n is positive. That shows once n is written as 1 + t.
    shifted: Terms = {}
    for monomial, factor in terms.items():
        factors = [{(atom,): 1, (): int(ends[atom][0])} for atom in monomial]
        shifted = add(shifted, reduce(multiply, factors, {(): factor}))
    least, most = _term_by_term(shifted, lambda atom: (0, ends[atom][1] - ends[atom][0]))
    return max(low, least), min(high, most)


def _term_by_term(terms: Terms, bounds_of: Callable[[Atom], Bounds]) -> Bounds:
    low = high = 0
    for monomial, factor in terms.items():
        term = _loosened(factor, factor)
        for atom in monomial:
            corners = [a * b if a and b else 0 for a in term for b in bounds_of(atom)]
            term = _loosened(min(corners), max(corners))
        low, high = low + term[0], high + term[1]
    return low, high


def _loosened(low: float, high: float) -> Bounds:
    if low >= -_HUGE and high <= _HUGE:
        return low, high
    return min(low, _HUGE) if low >= -_HUGE else -inf, max(high, -_HUGE) if high <= _HUGE else inf
