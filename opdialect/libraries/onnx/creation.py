"""Operators that make tensors from numbers."""

from opdialect.api import DType, Number, require
from opdialect.libraries.ms.bodies import along, as_dtype, floated, positions
from opdialect.libraries.onnx.base import Floats, Ints, Value, body, ms
from opdialect.model.dtypes import INTEGERS


@body("Constant", differentiable=False)
def constant(
    value: Value | None,
    sparse_value: Value | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Value:
    """For composites. In a model, a Constant is read as an `arith.constant`."""
    if value_float is not None:
        return ms.fill_scalar((), value_float, "float32")
    if value_int is not None:
        return ms.fill_scalar((), value_int, "int64")
    if value_floats is not None:
        return ms.tuple_to_tensor(value_floats, "float32")
    if value_ints is not None:
        return ms.tuple_to_tensor(value_ints, "int64")
    require(value is not None, "it needs a value of numbers")
    return ms.clone(value)


@body("ConstantOfShape", differentiable=False)
def constant_of_shape(input: Ints, value: Value | None) -> Value:
    if value is None:
        return ms.zeros(input, "float32")
    require(-1 not in input, f"'input' {input} has a negative size")
    return ms.clone(ms.broadcast_to(ms.reshape(value, ()), input))


@body("Range", differentiable=False)
def range_(
    start: Number, limit: Number, delta: Number, input_dtype: DType, stash_type: int = 1
) -> Value:
    """Each element is computed on its own in full precision, so `stash_type` changes nothing."""
    require(delta != 0, "'delta' must not be 0")
    if input_dtype in INTEGERS:
        # As ints, the sizes of other tensors stay formulas.
        first, last, step = int(start), int(limit), int(delta)
        return ms.arange(
            first, max(first, last) if step > 0 else min(first, last), step, input_dtype
        )
    end = max(start, limit) if delta > 0 else min(start, limit)
    return ms.arange(start, end, delta, input_dtype)


@body("EyeLike", differentiable=False)
def eye_like(input: Value, dtype: DType | None, k: int) -> Value:
    require(input.ndim == 2, f"'input' must have rank 2, got {input.shape}")
    rows, columns = input.shape
    on_diagonal = ms.equal(positions(columns) - along(positions(rows), 0, 2), k)
    return as_dtype(on_diagonal, dtype or input.dtype)


def seeding(seed: float | None) -> tuple[Value, Value]:
    """The seed and the offset of a draw. A node with a `seed` draws the same in each run."""
    offset = ms.zeros((), "int64")
    if seed is None:
        return ms.random_seed(), offset
    return ms.fill_scalar((), int(seed), "int64"), offset


@body("RandomNormal", random=True, differentiable=False)
def random_normal(
    shape: Ints, dtype: DType, mean: float, scale: float, seed: float | None
) -> Value:
    key, offset = seeding(seed)
    return ms.randn(shape, key, offset, dtype) * scale + mean


@body("RandomNormalLike", random=True, differentiable=False)
def random_normal_like(
    input: Value, dtype: DType | None, mean: float, scale: float, seed: float | None
) -> Value:
    return random_normal(input.shape, dtype or input.dtype, mean, scale, seed)


@body("RandomUniform", random=True, differentiable=False)
def random_uniform(shape: Ints, dtype: DType, high: float, low: float, seed: float | None) -> Value:
    key, offset = seeding(seed)
    return ms.uniform_ext(ms.zeros(shape, dtype), low, high, key, offset)


@body("RandomUniformLike", random=True, differentiable=False)
def random_uniform_like(
    input: Value, dtype: DType | None, high: float, low: float, seed: float | None
) -> Value:
    return random_uniform(input.shape, dtype or input.dtype, high, low, seed)


@body("Bernoulli", random=True, differentiable=False)
def bernoulli(input: Value, dtype: DType | None, seed: float | None) -> Value:
    key, offset = seeding(seed)
    chances = floated(input)
    return as_dtype(ms.rand_like_ext(chances, key, offset) < chances, dtype or input.dtype)


@body("Multinomial", random=True, differentiable=False)
def multinomial(input: Value, dtype: DType, sample_size: int, seed: float | None) -> Value:
    """`input` holds the logarithms of the classes' weights."""
    require(input.ndim == 2, f"'input' must have rank 2, got {input.shape}")
    key, offset = seeding(seed)
    chances = ms.softmax(floated(input), (1,))
    return as_dtype(ms.multinomial_ext(chances, sample_size, True, key, offset), dtype)
