"""Symbolic integers: polynomials over named sizes, anonymous unknowns, `//`, `%`, `min` and `max`.

Every operation returns a plain int when the unknowns cancel, and equal polynomials have equal text.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import count
from math import gcd, inf
from typing import Any, NamedTuple, TypeAlias

from opdialect.model.conversions import Unknown
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.errors import OperatorError
from opdialect.model.python_text import parse_expression

Int: TypeAlias = "int | Size"
Bounds: TypeAlias = tuple[float, float]

_LONGEST = 200
"""An expression with longer text is forgotten, which keeps inference linear in a deep program."""

serials = count(1)


class Atom(NamedTuple):
    """A factor. Atoms are ordered and compared by their text; an anonymous one starts with `?`."""

    text: str
    low: float = 0
    high: float = inf
    serial: int = 0
    """When its newest anonymous unknown was made; 0 if it has none."""
    function: str | None = None
    operands: "tuple[Int, ...]" = ()


Monomial: TypeAlias = tuple[Atom, ...]


class Size(Unknown):
    __slots__ = ("terms", "text")

    def __init__(self, terms: Mapping[Monomial, int], text: str) -> None:
        self.terms = terms
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.name or "?"

    @property
    def name(self) -> str | None:
        """Its text, unless that mentions an anonymous unknown."""
        return None if "?" in self.text else self.text

    @property
    def serial(self) -> int:
        return max(atom.serial for atom in self.atoms())

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    def names(self) -> Iterator[str]:
        """The text of each unknown in it, also inside `//`, `%`, `min` and `max`."""
        for atom in self.atoms():
            if atom.function is None:
                yield atom.text
            for operand in atom.operands:
                yield from operand.names() if isinstance(operand, Size) else ()

    def __add__(self, other: Int) -> Int:
        terms = dict(self.terms)
        for monomial, factor in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return polynomial(terms)

    def __mul__(self, other: Int) -> Int:
        terms: dict[Monomial, int] = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in terms_of(other).items():
                monomial = tuple(sorted(left + right, key=_text))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return polynomial(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Int:
        return self * -1

    def __sub__(self, other: Int) -> Int:
        return self + -other

    def __rsub__(self, other: int) -> Int:
        return -self + other


def _text(atom: Atom) -> str:
    return atom.text


def terms_of(value: Int) -> Mapping[Monomial, int]:
    return value.terms if isinstance(value, Size) else {(): value}


def text_of(value: Int) -> str:
    return value.text if isinstance(value, Size) else str(value)


def _order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    """Highest degree first, so the constant is last."""
    return -len(term[0]), [atom.text for atom in term[0]]


def polynomial(terms: Mapping[Monomial, int]) -> Int:
    kept = dict(sorted((term for term in terms.items() if term[1]), key=_order))
    if not any(kept):
        return kept.get((), 0)
    text = ""
    for monomial, factor in kept.items():
        factors = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
        # Without brackets, 2*a//3 and -a//3 would divide more than the atom does.
        alone = len(monomial) == 1 and not factors and (factor > 0 or text)
        for atom in monomial:
            bare = alone or atom.function not in ("//", "%")
            factors.append(atom.text if bare else f"({atom.text})")
        if factor < 0:
            text += "-"
        elif text:
            text += "+"
        text += "*".join(factors)
    size = Size(kept, text)
    return size if len(text) <= _LONGEST else _forgotten(size)


def _forgotten(size: Size) -> Int:
    """Huge bounds are loosened too: they would grow at each step, and past what a float holds."""
    try:
        low, high = bounds(size)
    except OverflowError:
        low, high = -inf, inf
    low = min(low, INT64_MAX) if low >= INT64_MIN else -inf
    return fresh(low, max(high, INT64_MIN) if high <= INT64_MAX else inf)


def of_atom(atom: Atom) -> Size:
    return Size({(atom,): 1}, atom.text)


def fresh(low: float = 0, high: float = inf) -> Int:
    """An integer about which only its bounds are known."""
    if low == high:
        return int(low)
    serial = next(serials)
    return of_atom(Atom(f"?{serial}", low, high, serial))


def bounds(value: Int, of_atom: Callable[[Atom], Bounds] = lambda atom: atom[1:3]) -> Bounds:
    if not isinstance(value, Size):
        return value, value
    low = high = 0
    for monomial, factor in value.terms.items():
        term: Bounds = (factor, factor)
        for atom in monomial:
            corners = [a * b if a and b else 0 for a in term for b in of_atom(atom)]
            term = (min(corners), max(corners))
        low, high = low + term[0], high + term[1]
    return low, high


def _applied(function: str, left: Int, right: Int, low: float, high: float) -> Int:
    if low == high:
        return int(low)
    if function.isalpha():
        text = f"{function}({','.join(sorted((text_of(left), text_of(right))))})"
    else:
        text = function.join(
            side if side.lstrip("?").isalnum() else f"({side})"
            for side in (text_of(left), text_of(right))
        )
    if len(text) > _LONGEST:
        return fresh(low, high)
    serial = max(side.serial for side in (left, right) if isinstance(side, Size))
    return of_atom(Atom(text, low, high, serial, function, (left, right)))


def exact_quotient(dividend: Int, divisor: Int) -> "Int | None":
    """The polynomial that gives `dividend` when multiplied by `divisor`, if there is one."""
    leading, leading_factor = next(iter(terms_of(divisor).items()))
    quotient: Int = 0
    for _ in range(len(terms_of(dividend)) + 4):
        if dividend == 0:
            return quotient
        monomial, factor = next(iter(terms_of(dividend).items()))
        rest = list(monomial)
        for atom in leading:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % leading_factor:
            return None
        step = polynomial({tuple(rest): factor // leading_factor})
        quotient, dividend = quotient + step, dividend - step * divisor
    return None


def _split(dividend: Size, divisor: int) -> tuple[Int, Int]:
    """`whole` and `rest` such that `dividend == whole * divisor + rest`."""
    whole = polynomial(
        {
            monomial: factor // divisor
            for monomial, factor in dividend.terms.items()
            if not monomial or factor % divisor == 0
        }
    )
    return whole, dividend - whole * divisor


def floor_divide(dividend: Int, divisor: Int) -> Int:
    """The divisor must be known not to be zero."""
    if isinstance(divisor, Size):
        if (quotient := exact_quotient(dividend, divisor)) is not None:
            return quotient
        natural = bounds(dividend)[0] >= 0 and bounds(divisor)[0] >= 0
        return _applied("//", dividend, divisor, 0 if natural else -inf, inf)
    if not isinstance(dividend, Size):
        return dividend // divisor
    if divisor < 0:
        return floor_divide(-dividend, -divisor)
    whole, rest = _split(dividend, divisor)
    if not isinstance(rest, Size):
        return whole + rest // divisor
    if (common := gcd(divisor, *(f for monomial, f in rest.terms.items() if monomial))) > 1:
        reduced = polynomial({monomial: f // common for monomial, f in rest.terms.items()})
        return whole + floor_divide(reduced, divisor // common)
    match [*rest.terms.items()]:
        case [((Atom(function="//", operands=(inner, int(first))) as atom,), 1), *_] if (
            isinstance(offset := rest - of_atom(atom), int) and first * divisor <= INT64_MAX
        ):
            return whole + floor_divide(inner + offset * first, first * divisor)
    low, high = (end if abs(end) == inf else end // divisor for end in bounds(rest))
    return whole + _applied("//", rest, divisor, low, high)


def modulo(dividend: Int, divisor: Int) -> Int:
    """The divisor must be known not to be zero."""
    if isinstance(divisor, int):
        if isinstance(dividend, Size):
            dividend = _split(dividend, divisor)[1]
        if isinstance(dividend, int):
            return dividend % divisor
    elif exact_quotient(dividend, divisor) is not None:
        return 0
    low, high = bounds(divisor)
    return _applied("%", dividend, divisor, min(low + 1, 0), max(high - 1, 0))


def extreme(function: str, left: Int, right: Int, bounds: Callable[[Int], Bounds] = bounds) -> Int:
    """`min` or `max`. Tighter `bounds` may pick a side, but never go into the result."""
    low, high = bounds(left - right)
    if low >= 0 or high <= 0:
        return left if (low >= 0) == (function == "max") else right
    pick = max if function == "max" else min
    return _applied(function, left, right, *map(pick, _own_bounds(left), _own_bounds(right)))


_own_bounds = bounds


def apply(symbol: str, left: Int, right: Int) -> Int:
    match symbol:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*":
            return left * right
        case "//" | "%":
            if right == 0:
                raise OperatorError("division by zero")
            return (floor_divide if symbol == "//" else modulo)(left, right)
        case _:
            return extreme(symbol, left, right)


def substitute(value: Int, known: Mapping[str, Int]) -> Int:
    """`value` with each atom whose text is in `known` replaced."""
    if not isinstance(value, Size) or not any(text in value.text for text in known):
        return value
    total: Int = 0
    for monomial, term in value.terms.items():
        for atom in monomial:
            if atom.text in known:
                term *= known[atom.text]
            elif atom.function:
                left, right = (substitute(side, known) for side in atom.operands)
                # A quotient from one branch may meet the facts of another, where it has no value.
                is_undefined = right == 0 and not atom.function.isalpha()
                term *= of_atom(atom) if is_undefined else apply(atom.function, left, right)
            else:
                term *= of_atom(atom)
        total += term
    return total


_SYMBOLS: dict[Any, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Int:
    """A name, or an expression over names with `+ - * // %`, `min` and `max`."""

    def evaluate(node: ast.expr) -> Int:
        match node:
            case ast.Name():
                return of_atom(Atom(node.id))
            case ast.Constant(value=int(value)) if INT64_MIN <= value <= INT64_MAX:
                return int(value)
            case ast.UnaryOp(op=ast.USub()):
                return -evaluate(node.operand)
            case ast.BinOp() if type(node.op) in _SYMBOLS:
                return apply(_SYMBOLS[type(node.op)], evaluate(node.left), evaluate(node.right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right], keywords=[]):
                return apply(name, evaluate(left), evaluate(right))
        raise SyntaxError

    try:
        if len(text) > _LONGEST:
            raise SyntaxError
        size = evaluate(parse_expression(text.strip()))
        # The result is cached, so it must not hold an unknown that stands for one size only.
        if isinstance(size, Size) and size.name is None:
            raise SyntaxError
    except (SyntaxError, ValueError):
        raise OperatorError(
            f"{text[:_LONGEST]!r} is no size: write a name, or up to {_LONGEST} characters of "
            "names, integers, + - * // %, min and max"
        ) from None
    return size
