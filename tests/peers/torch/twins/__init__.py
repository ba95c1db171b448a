"""For each operator of the `ms` library, a maker of random valid calls and its PyTorch twin.

Each family is a module here with a table `TWINS`. The comparisons in tests/peers/torch and the
library's benchmark both read the tables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

import numpy as np
import torch

_Option = TypeVar("_Option")

Shape = tuple[int, ...]


class Draw:
    """A seeded source of arguments.

    Comparisons draw varied small calls in float64. The benchmark sets `side`, to 4 for its small
    size and to 512 for its large one, and gets float32.
    """

    def __init__(self, seed: int, side: int | None = None) -> None:
        self.random = np.random.default_rng(seed)
        self.side = side
        self.large = side is not None and side > 4
        self.dtype = "float64" if side is None else "float32"

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def number(self, low: float = -2.0, high: float = 2.0) -> float:
        return float(self.random.uniform(low, high))

    def choice(self, *options: _Option) -> _Option:
        """The benchmark always gets the first, which should be the most usual."""
        return options[0 if self.side else self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.choice(False, True)

    def size(self, large: int, low: int = 1, high: int = 4) -> int:
        """One dimension: `large` at the large size and `high` at the small one."""
        if self.side is None:
            return self.integer(low, high)
        return large if self.large else high

    def shape(self, min_rank: int = 0, max_rank: int = 3) -> Shape:
        """For the benchmark, of the rank closest to 2, with about `side ** 2` elements."""
        if self.side is None:
            return tuple(self.integer(1, 4) for _ in range(self.integer(min_rank, max_rank)))
        rank = min(max(2, min_rank), max_rank)
        return tuple(max(2, round(self.side ** (2 / rank))) for _ in range(rank))

    def axis(self, rank: int) -> int:
        return -1 if self.side or not rank else self.integer(-rank, rank - 1)

    def narrowed(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        kept = shape[self.choice(0, *range(len(shape) + 1)) :]
        return tuple(self.choice(size, size, 1) for size in kept)

    def floats(self, shape: Shape | None = None, low: float = -2.0, high: float = 2.0) -> Any:
        return self.random.uniform(low, high, self._or_any(shape)).astype(self.dtype)

    def ints(self, shape: Shape | None = None, low: int = -9, high: int = 9) -> Any:
        """int64, with both ends included."""
        return self.random.integers(low, high + 1, self._or_any(shape))

    def bools(self, shape: Shape | None = None) -> Any:
        return self.ints(shape, 0, 1).astype(bool)

    def _or_any(self, shape: Shape | None) -> Shape:
        return self.shape() if shape is None else shape


@dataclass(frozen=True)
class Twin:
    call: Callable[[Draw], tuple[Any, ...]]
    """Draws positional arguments."""
    torch: Callable[..., Any] | None = None
    """Takes the same arguments, arrays as tensors. A result given as None is not compared."""
    tolerance: float = 1e-7
    constants: tuple[int, ...] = ()
    """The positions of float arguments through which no gradient flows."""
    same_values: bool = True
    """False for a random operator, where only shapes and dtypes can agree."""
    torch_gradient: bool = True
    """False where PyTorch cannot differentiate the twin."""
    finite_differences: bool = True
    """False where the gradient is by convention not the derivative, or precision is lost."""


def families() -> dict[str, dict[str, Twin]]:
    return {
        family.name: getattr(import_module(f"{__name__}.{family.name}"), "TWINS", {})
        for family in iter_modules(__path__)
    }


def all_twins() -> dict[str, Twin]:
    return {name: twin for table in families().values() for name, twin in table.items()}


def backward_of(forward: Callable[..., Any], dout: Any, *inputs: Any) -> Any:
    """The twin of a backward operator that PyTorch has only as the derivative of `forward`."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    gradients = torch.autograd.grad(forward(*leaves), leaves, dout)
    return gradients[0] if len(gradients) == 1 else gradients


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to each array, through lists and tuples."""
    if isinstance(value, tuple | list):
        return type(value)(map_arrays(function, member) for member in value)
    return function(value) if isinstance(value, np.ndarray) else value


def to_torch(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copies, so that a twin may write them."""
    return map_arrays(lambda array: torch.from_numpy(array.copy()), arguments)
