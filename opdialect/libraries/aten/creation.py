"""Operators that make tensors from numbers. What PyTorch leaves uninitialised is zeros here."""

from opdialect.api import DType, Number, promote, require
from opdialect.libraries.aten.base import Ints, Value, ms, overload
from opdialect.libraries.aten.promotion import DEFAULT_FLOAT, filled, or_own


def or_default(dtype: str | None) -> str:
    return DEFAULT_FLOAT if dtype is None else dtype


def _steps(start: float, end: float, step: float, dtype: str | None) -> Value:
    if dtype == "uint8":
        return ms.cast(ms.arange(start, end, step, "int64"), dtype)  # Negative steps wrap round.
    return ms.arange(start, end, step, promote(0, start, end, step) if dtype is None else dtype)


@overload("zeros", differentiable=False)
def zeros(
    size: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Zeros."""
    return ms.zeros(size, or_default(dtype))


@overload("ones", differentiable=False)
def ones(
    size: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Ones."""
    return ms.ones(size, or_default(dtype))


@overload("empty.memory_format", differentiable=False)
def empty(
    size: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    memory_format: str | None = None,
) -> Value:
    """A tensor that is yet to be written."""
    return ms.zeros(size, or_default(dtype))


@overload("full", differentiable=False)
def full(
    size: Ints,
    fill_value: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """One value throughout."""
    return ms.fill_scalar(size, fill_value, dtype)


@overload("scalar_tensor", differentiable=False)
def scalar_tensor(
    s: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """A number as a tensor of rank 0, by default of float32."""
    return filled((), s, or_default(dtype))


@overload("zeros_like", "empty_like", differentiable=False)
def zeros_like(
    self: Value,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    memory_format: str | None = None,
) -> Value:
    """Zeros in the shape of a tensor."""
    return ms.zeros(self.shape, or_own(dtype, self))


@overload("ones_like", differentiable=False)
def ones_like(
    self: Value,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    memory_format: str | None = None,
) -> Value:
    """Ones in the shape of a tensor."""
    return ms.ones(self.shape, or_own(dtype, self))


@overload("full_like", differentiable=False)
def full_like(
    self: Value,
    fill_value: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
    memory_format: str | None = None,
) -> Value:
    """One value in the shape of a tensor."""
    return filled(self.shape, fill_value, or_own(dtype, self))


@overload("new_zeros", "new_empty", differentiable=False)
def new_zeros(
    self: Value,
    size: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Zeros in the dtype of a tensor."""
    return ms.zeros(size, or_own(dtype, self))


@overload("new_ones", differentiable=False)
def new_ones(
    self: Value,
    size: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Ones in the dtype of a tensor."""
    return ms.ones(size, or_own(dtype, self))


@overload("new_full", differentiable=False)
def new_full(
    self: Value,
    size: Ints,
    fill_value: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """One value in the dtype of a tensor."""
    return filled(size, fill_value, or_own(dtype, self))


@overload("arange", differentiable=False)
def arange(
    end: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """0, 1, 2 and so on, below `end`."""
    return _steps(0, end, 1, dtype)


@overload("arange.start", differentiable=False)
def arange_from(
    start: Number,
    end: Number,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Steps of 1 from `start`, below `end`."""
    return _steps(start, end, 1, dtype)


@overload("arange.start_step", differentiable=False)
def arange_by(
    start: Number,
    end: Number,
    step: Number = 1,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Steps from `start`, short of `end`."""
    return _steps(start, end, step, dtype)


@overload("linspace", differentiable=False)
def linspace(
    start: Number,
    end: Number,
    steps: int,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """Evenly spaced points from `start` to `end`."""
    points = ms.lin_space_ext(start, end, max(steps, 1), or_default(dtype))  # `ms` needs one.
    return ms.narrow(points, 0, 0, steps)


@overload("eye", differentiable=False)
def eye(
    n: int,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """An identity matrix."""
    return ms.eye(n, n, or_default(dtype))


@overload("eye.m", differentiable=False)
def oblong_eye(
    n: int,
    m: int,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """A matrix with ones on its diagonal."""
    return ms.eye(n, m, or_default(dtype))


@overload("empty_strided", differentiable=False)
def empty_strided(
    size: Ints,
    stride: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """As `empty`. It is stored row by row, whatever the strides are."""
    require(len(stride) == len(size), f"'stride' must have {len(size)} values, got {stride}")
    return empty(size, dtype)


@overload("empty_permuted", differentiable=False)
def empty_permuted(
    size: Ints,
    physical_layout: Ints,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """As `empty`. It is stored row by row, whatever the order of the dimensions is."""
    require(
        sorted(physical_layout) == list(range(len(size))),
        f"'physical_layout' must name each dimension once, got {physical_layout}",
    )
    return empty(size, dtype)


@overload("one_hot", differentiable=False)
def one_hot(self: Value, num_classes: int = -1) -> Value:
    """For each class, a row with a 1 at that place. The number of classes must be given."""
    require(num_classes > 0, f"'num_classes' must be given, and positive, got {num_classes}")
    require(self.dtype == "int64", f"'self' must have dtype int64, got {self.dtype}")
    zeros = ms.zeros((*self.shape, num_classes), "int64")
    return ms.inplace_scatter_value(zeros, -1, ms.expand_dims(self, -1), 1)


@overload("logspace", differentiable=False)
def logspace(
    start: Number,
    end: Number,
    steps: int,
    base: float = 10.0,
    dtype: DType | None = None,
    layout: str | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Value:
    """The powers of `base` whose exponents `linspace` gives."""
    return ms.cast(base ** linspace(start, end, steps, "float64"), or_default(dtype))
