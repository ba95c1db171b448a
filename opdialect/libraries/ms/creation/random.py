"""Random tensors and dropout. The same `seed` and `offset` always give the same draw."""

import math
from typing import Annotated, TypeAlias

from opdialect.api import (
    Constraint,
    DType,
    FloatTensor,
    IntTensor,
    Number,
    Tensor,
    broadcast,
    promote,
    require,
)
from opdialect.libraries.ms.base import (
    BACKWARD,
    CONSTANT,
    INPLACE,
    INTERNAL,
    BareMargins,
    FloatDType,
    Fraction,
    IntOrTensor,
    NumberOrTensor,
    Ordered,
    Size,
    Value,
    define,
    ms,
    op,
)
from opdialect.libraries.ms.creation.limits import HIGHEST_WHOLE, LOWEST_WHOLE, mask_bytes
from opdialect.model.dtypes import FLOATS, INTEGERS
from opdialect.model.scalars import FLOAT_FORMATS

_Spread: TypeAlias = Annotated[float, Constraint(minimum=0)]
_WholeDType: TypeAlias = Annotated[DType, Constraint(dtypes=("bool", *INTEGERS, *FLOATS))]
_Bits: TypeAlias = Annotated[Tensor, Constraint(dtypes=("uint8",), ranks=(1,))]

_SOURCE = INTERNAL | CONSTANT
_LARGEST = {dtype: FLOAT_FORMATS[dtype].largest for dtype in FLOATS}


def _seeded(result: Tensor, seed: Tensor, offset: Tensor) -> Tensor:
    require(seed.size == 1, f"'seed' must have one element, got shape {seed.shape}")
    require(offset.size == 1, f"'offset' must have one element, got shape {offset.shape}")
    return result


@ms.operator(labels={"side_effect_hidden": True}, results="seed", **_SOURCE)
def random_seed() -> Tensor:
    """A seed from the system's entropy, which differs from call to call."""
    return Tensor((), "int64")


def _of_shape(
    shape: Size, seed: IntTensor, offset: IntTensor, dtype: FloatDType | None = None
) -> Tensor:
    return _seeded(Tensor(shape, "float32" if dtype is None else dtype), seed, offset)


def _floats_like(model: Tensor, name: str, dtype: str | None) -> Tensor:
    if dtype is not None:
        return Tensor(model.shape, dtype)
    require(model.dtype in FLOATS, f"a '{name}' of dtype {model.dtype} needs a float 'dtype'")
    return model


define("rand_ext", _of_shape, "Uniform draws from [0, 1).", **_SOURCE)
define("randn", _of_shape, "Draws from the standard normal distribution.", **_SOURCE)


@ms.operator(**_SOURCE)
def rand_like_ext(
    tensor: Tensor, seed: IntTensor, offset: IntTensor, dtype: FloatDType | None = None
) -> Tensor:
    """Uniform draws from [0, 1), in the shape of a tensor."""
    return _seeded(_floats_like(tensor, "tensor", dtype), seed, offset)


@ms.operator(**_SOURCE)
def randn_like(
    input: Tensor, seed: IntTensor, offset: IntTensor, dtype: FloatDType | None = None
) -> Tensor:
    """Standard normal draws, in the shape of a tensor."""
    return _seeded(_floats_like(input, "input", dtype), seed, offset)


def _require_interval(low: float, low_name: str, high: float, high_name: str, dtype: str) -> None:
    require(low <= high, f"'{low_name}' must not exceed '{high_name}', got {low} and {high}")
    require(
        -_LARGEST[dtype] <= low and high <= _LARGEST[dtype],
        f"'{low_name}' and '{high_name}' must be finite in {dtype}, got {low} and {high}",
    )


@ms.operator(**_SOURCE)
def uniform_ext(
    tensor: FloatTensor, a: Number, b: Number, seed: IntTensor, offset: IntTensor
) -> Tensor:
    """Uniform draws from [a, b), in the shape and dtype of a tensor."""
    _require_interval(a, "a", b, "b", tensor.dtype)
    return _seeded(tensor, seed, offset)


@ms.operator(**INPLACE, **INTERNAL)
def inplace_uniform(
    input: FloatTensor,
    from__: NumberOrTensor,
    to: NumberOrTensor,
    seed: IntTensor,
    offset: IntTensor,
) -> Tensor:
    """Overwrites `input` with uniform draws from [from_, to)."""
    _require_interval(from__, "from_", to, "to", input.dtype)
    return _seeded(input, seed, offset)


def _require_whole_range(low: int, last: int, names: str, dtype: str) -> None:
    require(low <= last, f"{names} must leave a number to draw")
    require(
        LOWEST_WHOLE[dtype] <= low and last <= HIGHEST_WHOLE[dtype],
        f"{names} must stay within the whole numbers that {dtype} holds",
    )


@ms.operator(class_name="RandInt", **_SOURCE)
def randint(
    low: int,
    high: int,
    shape: Size,
    seed: IntTensor,
    offset: IntTensor,
    dtype: _WholeDType | None = None,
) -> Tensor:
    """Whole numbers drawn uniformly from [low, high)."""
    result = Tensor(shape, "int64" if dtype is None else dtype)
    _require_whole_range(low, high - 1, "'low' and 'high'", result.dtype)
    return _seeded(result, seed, offset)


@ms.operator(class_name="RandIntLike", **_SOURCE)
def randint_like(
    input: Ordered,
    low: int,
    high: int,
    seed: IntTensor,
    offset: IntTensor,
    dtype: _WholeDType | None = None,
) -> Tensor:
    """Whole numbers drawn uniformly from [low, high), in the shape of a tensor."""
    result = Tensor(input.shape, input.dtype if dtype is None else dtype)
    _require_whole_range(low, high - 1, "'low' and 'high'", result.dtype)
    return _seeded(result, seed, offset)


@ms.operator(**INPLACE, **INTERNAL)
def inplace_random(
    input: Ordered,
    from__: IntOrTensor = 0,
    to: IntOrTensor | None = None,
    seed: IntTensor = 0,  # pyright: ignore[reportArgumentType]
    offset: IntTensor = 0,  # pyright: ignore[reportArgumentType]
) -> Tensor:
    """Overwrites `input` with whole numbers from [from_, to), by default up to its dtype's last."""
    last = HIGHEST_WHOLE[input.dtype] if to is None else to - 1
    _require_whole_range(from__, last, "'from_' and 'to'", input.dtype)
    return _seeded(input, seed, offset)


@ms.operator(**_SOURCE)
def randperm_ext(
    n: Annotated[IntOrTensor, Constraint(minimum=0)],
    seed: IntTensor,
    offset: IntTensor,
    dtype: _WholeDType = "int64",
) -> Tensor:
    """The numbers from 0 to n - 1 in random order."""
    require(n - 1 <= HIGHEST_WHOLE[dtype], f"'n' is {n}, and {dtype} cannot count that far")
    return _seeded(Tensor((n,), dtype), seed, offset)


_NORMAL = "Draws from normal distributions with the given means and standard deviations."


@ms.operator(doc=_NORMAL, **_SOURCE)
def normal_float_float(
    mean: float,
    std: _Spread,
    size: Annotated[tuple[int, ...], Constraint(minimum=0)],
    seed: IntTensor,
    offset: IntTensor,
) -> Tensor:
    return _seeded(Tensor(size, "float32"), seed, offset)


@ms.operator(doc=_NORMAL, **_SOURCE)
def normal_float_tensor(
    mean: float, std: FloatTensor, seed: IntTensor, offset: IntTensor
) -> Tensor:
    return _seeded(std, seed, offset)


@ms.operator(doc=_NORMAL, **_SOURCE)
def normal_tensor_float(
    mean: FloatTensor, std: _Spread, seed: IntTensor, offset: IntTensor
) -> Tensor:
    return _seeded(mean, seed, offset)


@ms.operator(doc=_NORMAL, **_SOURCE)
def normal_tensor_tensor(
    mean: FloatTensor, std: FloatTensor, seed: IntTensor, offset: IntTensor
) -> Tensor:
    result = Tensor(broadcast(mean.shape, std.shape), promote(mean.dtype, std.dtype))
    return _seeded(result, seed, offset)


@ms.operator(**INPLACE, **INTERNAL)
def inplace_normal(
    input: FloatTensor,
    mean: Number,
    std: Annotated[Number, Constraint(minimum=0)],
    seed: IntTensor,
    offset: IntTensor,
) -> Tensor:
    """Overwrites `input` with draws from a normal distribution."""
    return _seeded(input, seed, offset)


@inplace_normal.gradient
@inplace_random.gradient
@inplace_uniform.gradient
def _(dout: Value) -> tuple[Value, None, None]:
    return op.zeros_like_ext(dout), None, None


@ms.operator(**_SOURCE)
def bernoulli_ext(input: FloatTensor, seed: IntTensor, offset: IntTensor) -> Tensor:
    """1 with the probability that each element gives, and otherwise 0."""
    return _seeded(input, seed, offset)


@ms.operator(**_SOURCE)
def multinomial_ext(
    input: Annotated[FloatTensor, Constraint(ranks=(1, 2))],
    num_samples: Annotated[IntOrTensor, Constraint(minimum=1)],
    replacement: bool,
    seed: IntTensor,
    offset: IntTensor,
) -> Tensor:
    """Indices drawn from each row in proportion to its weights."""
    categories = input.shape[-1]
    require(categories > 0, "'input' has no category to draw")
    require(
        replacement or num_samples <= categories,
        f"'num_samples' is {num_samples}, but there are only {categories} categories",
    )
    return _seeded(Tensor((*input.shape[:-1], num_samples), "int64"), seed, offset)


@ms.operator(results=("output", "mask"), labels={"side_effect_hidden": True}, **INTERNAL)
def dropout_ext(
    input: FloatTensor, p: Fraction, seed: IntTensor, offset: IntTensor
) -> tuple[Tensor, Tensor]:
    """Zeroes each element with probability `p` and scales the rest by 1 / (1 - p).

    The mask has one bit for each element, lowest bit first, set where the element is kept.
    """
    require(input.size > 0, "'input' must not be empty")
    return _seeded(input, seed, offset), Tensor((mask_bytes(input.size),), "uint8")


@dropout_ext.gradient
def _(p: float, out: Value, dout: Value) -> tuple[Value, None, None]:
    return op.dropout_grad_ext(dout[0], out[1], p), None, None


@ms.operator(labels={"side_effect_hidden": True}, **_SOURCE)
def dropout_gen_mask_ext(
    shape: BareMargins, p: Fraction, seed: IntOrTensor, offset: IntOrTensor, dtype: FloatDType
) -> Tensor:
    """The mask that `dropout_ext` draws for an input of `shape`, which is the same in any dtype."""
    return Tensor((mask_bytes(math.prod(shape)),), "uint8")


def _masked(input: FloatTensor, mask: _Bits, p: Fraction) -> Tensor:
    needed = mask_bytes(input.size)
    require(mask.size == needed, f"'mask' must have {needed} bytes, got {mask.size}")
    return input


@define("dropout_do_mask_ext", _masked, "Dropout with a given mask.", **INTERNAL).gradient
def _(mask: Value, p: float, dout: Value) -> tuple[Value, None]:
    return op.dropout_grad_ext(dout, mask, p), None


define("dropout_grad_ext", _masked, "The gradient of dropout, from its mask.", **BACKWARD)
