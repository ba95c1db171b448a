"""Operators that draw random numbers. Each call has a fresh seed, so no `generator` is read."""

from opdialect.api import DType, require
from opdialect.libraries.aten.base import RANDOM, Floating, Ints, Value, ms, overload
from opdialect.libraries.aten.creation import or_default
from opdialect.libraries.aten.promotion import or_own

_DRAW = {**RANDOM, "differentiable": False}


def _fresh() -> tuple[Value, Value]:
    """The seed and the offset of a draw."""
    return ms.random_seed(), ms.zeros((), "int64")


def _require_probability(p: float) -> None:
    require(0 <= p <= 1, f"'p' must be between 0 and 1, got {p}")


def _successes(shape: Ints, p: Value) -> Value:
    return ms.rand_ext(shape, *_fresh(), "float64") < p


@overload("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout", view="input")
def dropout(input: Value, p: float, train: bool) -> Value:
    """The input as it is, outside training.

    Training is left to `native_dropout`, so that passes may treat this operator as pure.
    """
    _require_probability(p)
    require(p == 0 or not train, "it draws nothing; in training, call 'native_dropout'")
    return input


@overload("dropout_", view="self")
def dropout_in_place(self: Value, p: float, train: bool) -> Value:
    """The tensor as it is, outside training."""
    return dropout(self, p, train)


@overload("native_dropout", **RANDOM)
def native_dropout(input: Value, p: float, train: bool | None) -> tuple[Value, Value]:
    """Zeroes each element with the probability `p` and scales up the rest. Also which were kept."""
    _require_probability(p)
    if train is not None and not train:
        return input, ms.ones(input.shape, "bool")
    is_kept = _successes(input.shape, 1 - p)
    return input * is_kept * (0.0 if p == 1 else 1 / (1 - p)), is_kept


def _define_floats(name: str, draw: Value, doc: str) -> None:
    @overload(name, doc=f"{doc}.", **_DRAW)
    def of_size(
        size: Ints,
        dtype: DType | None = None,
        layout: str | None = None,
        device: str | None = None,
        pin_memory: bool | None = None,
    ) -> Value:
        real = or_default(dtype)
        if real not in ("complex64", "complex128"):
            return draw(size, *_fresh(), real)
        parts = draw((*size, 2), *_fresh(), "float32" if real == "complex64" else "float64")
        return ms.pairs_to_complex(parts * (0.5**0.5 if name == "randn" else 1.0))

    @overload(f"{name}_like", doc=f"{doc}, in the shape of a tensor.", **_DRAW)
    def like(
        self: Value,
        dtype: DType | None = None,
        layout: str | None = None,
        device: str | None = None,
        pin_memory: bool | None = None,
        memory_format: str | None = None,
    ) -> Value:
        return of_size(self.shape, or_own(dtype, self))


_define_floats("rand", ms.rand_ext, "Uniform draws from [0, 1)")
_define_floats("randn", ms.randn, "Draws from the standard normal distribution")


@overload("randint.low", **_DRAW)
def randint_between(
    low: int,
    high: int,
    size: Ints,
    dtype: DType | None = "int64",
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Whole numbers drawn uniformly from [low, high)."""
    return ms.randint(low, high, size, *_fresh(), dtype)


@overload("randint", **_DRAW)
def randint(
    high: int,
    size: Ints,
    dtype: DType | None = "int64",
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Whole numbers drawn uniformly from [0, high)."""
    return randint_between(0, high, size, dtype)


@overload("randperm", **_DRAW)
def randperm(
    n: int,
    dtype: DType | None = "int64",
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """The numbers below `n` in random order."""
    return ms.randperm_ext(n, *_fresh(), "int64" if dtype is None else dtype)


@overload("bernoulli", **_DRAW)
def bernoulli(self: Floating, generator: str | None = None) -> Value:
    """1 with the probability that each element gives, and otherwise 0."""
    return ms.bernoulli_ext(self, *_fresh())


@overload("bernoulli.p", **_DRAW)
def bernoulli_like(self: Value, p: float, generator: str | None = None) -> Value:
    """1 with the probability `p`, and otherwise 0, in the shape and the dtype of a tensor."""
    _require_probability(p)
    return ms.cast(_successes(self.shape, p), self.dtype)


@overload("bernoulli_.float", inplace="self", **_DRAW)
def bernoulli_in_place(self: Value, p: float = 0.5, generator: str | None = None) -> Value:
    """Overwrites a tensor with `bernoulli.p`."""
    return bernoulli_like(self, p)


@overload("multinomial", **_DRAW)
def multinomial(
    self: Floating, num_samples: int, replacement: bool = False, generator: str | None = None
) -> Value:
    """Indices drawn from each row in proportion to its weights."""
    return ms.multinomial_ext(self, num_samples, replacement, *_fresh())


@overload("normal_", inplace="self", **_DRAW)
@overload("normal_functional", **_DRAW)
def normal_like(
    self: Floating, mean: float = 0.0, std: float = 1.0, generator: str | None = None
) -> Value:
    """Draws from a normal distribution, in the shape and the dtype of a tensor."""
    require(std >= 0, f"'std' must not be negative, got {std}")
    return ms.randn(self.shape, *_fresh(), self.dtype) * std + mean


@overload("normal.Tensor_float", **_DRAW)
def normal_around(mean: Floating, std: float = 1.0, generator: str | None = None) -> Value:
    """A draw from the normal distribution around each element."""
    return ms.normal_tensor_float(mean, std, *_fresh())


@overload("normal.Tensor_Tensor", **_DRAW)
def normal(mean: Floating, std: Floating, generator: str | None = None) -> Value:
    """Draws from normal distributions with the given means and standard deviations."""
    return ms.normal_tensor_tensor(mean, std, *_fresh())
