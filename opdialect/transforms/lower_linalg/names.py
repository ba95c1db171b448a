"""The named sizes of a function, and the checks that its types state."""

import math
from functools import reduce
from operator import mul

from opdialect.model import sizes
from opdialect.model.errors import OperatorError
from opdialect.model.polynomials import Atom
from opdialect.model.size_bounds import names_of
from opdialect.model.sizes import Size, parse_size
from opdialect.model.spec import TensorSpec
from opdialect.transforms.lower_linalg.emitter import Emitter
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Scalar,
    binary,
    compare,
    equal,
    require,
    with_formula,
)
from opdialect.transforms.lower_linalg.tensors import Shape, Tensor

_NAME, _FORMULA, _PENDING = "name", "formula", "pending"
"""Kinds of key in `Emitter.known`, so that each lasts as long as its value is in scope."""

CLAIM = "the program declares the shape {}, but got {}"


class Names:
    def __init__(self, emit: Emitter) -> None:
        self._emit = emit
        self._pending: list[tuple[str, TensorSpec]] = []
        """The formulas that a tensor bore before all of their names had values."""

    def conform(self, tensor: Tensor, declared: TensorSpec, message: str) -> Tensor:
        """`tensor` with the sizes of `declared`. `message` takes the declared shape and its own."""
        if declared.shape is None:
            return tensor
        if len(declared.shape) != tensor.rank:
            raise OperatorError(_mismatch(message, declared, tensor.shape))
        return tensor.with_shape(self.conform_shape(tensor.shape, declared, message))

    def conform_shape(self, shape: Shape, declared: TensorSpec, message: str) -> Shape:
        """A size that depends on the data is None, and stays so."""
        conformed = []
        for size, wanted in zip(shape, declared.shape or (None,) * len(shape), strict=True):
            if wanted is None or size is None:
                conformed.append(size)
            elif (expected := self.value_of(wanted)) is None:
                assert isinstance(wanted, str)
                conformed.append(self._define(wanted, size, declared))
            else:
                if size != expected:
                    require(self._emit, equal(size, expected), _mismatch(message, declared, shape))
                conformed.append(expected)
        return tuple(conformed)

    def value_of(self, size: int | str) -> "Int | None":
        """None if it has a name that no tensor has borne yet."""
        if isinstance(size, int):
            return size
        known = self._emit.known
        if (_FORMULA, size) not in known:
            if self._unknown_names(size):
                return known.get((_PENDING, size))
            known[_FORMULA, size] = self._evaluate(parse_size(size))
        return known[_FORMULA, size]

    def _unknown_names(self, formula: str) -> list[str]:
        return [name for name in names_of([formula]) if (_NAME, name) not in self._emit.known]

    def _evaluate(self, formula: sizes.Int) -> Int:
        terms = sizes.terms_of(formula).items()
        return sum(reduce(mul, map(self._atom, atoms), factor) for atoms, factor in terms)

    def _atom(self, atom: Atom) -> Int:
        if atom.function is None:
            return self._emit.known[_NAME, str(atom)]
        left, right = map(self._evaluate, atom.operands)
        if atom.function in ("//", "%"):
            message = f"the size {atom} divides by zero"
            require(self._emit, compare("!=", right, 0), message)
        return binary(atom.function, left, right)

    def _define(self, formula: str, size: Int, declared: TensorSpec) -> Int:
        if formula.isidentifier():
            self._name(formula, size, declared)
        else:
            self._emit.known[_PENDING, formula] = size
            self._pending.append((formula, declared))
        while any(map(self._settle, [*self._pending])):
            pass
        found = self.value_of(formula)
        assert found is not None
        return found

    def _name(self, name: str, size: Int, declared: TensorSpec) -> None:
        emit, (low, high) = self._emit, declared.bounds.get(name, (0, None))
        if low:
            require(emit, size >= low, f"the size {name} must be at least {low}")
        if high is not None:
            require(emit, size <= high, f"the size {name} must be at most {high}")
        if isinstance(size, Scalar):
            atom = Atom(name, low, math.inf if high is None else high)
            size = with_formula(emit, size.value, sizes.of_atom(atom))
        emit.known[_NAME, name] = size

    def _settle(self, pending: tuple[str, TensorSpec]) -> bool:
        """Checks a pending formula, or solves it for its last name. Returns whether it could."""
        (formula, declared), emit = pending, self._emit
        size, unknown = emit.known.get((_PENDING, formula)), self._unknown_names(formula)
        if size is None:
            pass  # Its block has ended.
        elif not unknown:
            message = f"the size {formula} does not agree with its names"
            require(emit, equal(size, self._evaluate(parse_size(formula))), message)
        elif len(unknown) == 1 and (linear := _linear_in(parse_size(formula), unknown[0])):
            factor, multiple = linear[0], size - self._evaluate(linear[1])
            is_solvable = equal(multiple % factor, 0) & (multiple // factor >= 0)
            message = f"the size {formula} cannot be so, whatever size {unknown[0]} is"
            require(emit, is_solvable, message)
            self._name(unknown[0], multiple // factor, declared)
        else:
            return False
        self._pending.remove(pending)
        return True


def _mismatch(message: str, declared: TensorSpec, actual: Shape) -> str:
    shapes = (
        ["?" if n is None else str(n) for n in each] for each in (declared.shape or (), actual)
    )
    return message.format(*(f"[{', '.join(shape)}]" for shape in shapes))


def _linear_in(formula: sizes.Int, name: str) -> tuple[int, sizes.Int] | None:
    """`factor` and `rest`, such that `formula == factor * name + rest`."""
    rest = sizes.substitute(formula, {name: 0})
    factor = sizes.exact_quotient(formula - rest, parse_size(name))
    return None if isinstance(factor, Size) or not factor else (factor, rest)
