"""What the bodies of several families share.

A body may return an argument, or the value for an argument that it updates. The compiler adds the
copy that the definition calls for.
"""

import math

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.rules import reduced_shape, size_along, with_size
from opdialect.model.dtypes import COMPLEXES, INTEGERS


def is_exact(tensor: Value) -> bool:
    """Whether it holds booleans or integers."""
    return tensor.dtype in ("bool", *INTEGERS)


def as_dtype(tensor: Value, dtype: str) -> Value:
    return tensor if tensor.dtype == dtype else op.cast(tensor, dtype)


def rounded_like(tensor: Value, model: Value) -> Value:
    return as_dtype(tensor, model.dtype)


def floated(tensor: Value) -> Value:
    """Booleans, integers and half precision as float32, and any other tensor as it is."""
    return tensor if tensor.dtype in ("float64", *COMPLEXES) else as_dtype(tensor, "float32")


def widest(tensor: Value) -> Value:
    """Floats as float64, and complex numbers as complex128. Integers stay as they are."""
    if is_exact(tensor):
        return tensor
    return as_dtype(tensor, "complex128" if tensor.dtype in COMPLEXES else "float64")


def scaled(tensor: Value, factor: float) -> Value:
    """`tensor * factor`, made as wide as can be first. Integers wrap round."""
    if tensor.dtype == "bool":
        return tensor * bool(factor)
    return tensor * int(factor) if is_exact(tensor) else widest(tensor) * factor


def is_nan(tensor: Value) -> Value:
    return op.not_equal(tensor, tensor)


def zero_where(condition: Value, tensor: Value) -> Value:
    return op.masked_fill(tensor, condition, 0)


def flat(tensor: Value) -> Value:
    """As a vector. Unlike `flatten_ext`, it need not copy."""
    return op.reshape(tensor, (tensor.size,))


def positions(count: int) -> Value:
    """0, 1, 2 and so on, in int64."""
    return op.arange(0, count, 1)


def along(vector: Value, axis: int, rank: int) -> Value:
    """A vector in the shape with which it broadcasts along one axis of a tensor."""
    return op.reshape(vector, (vector.size, *[1] * (rank - 1 - axis % rank)))


def reduced_count(shape: Ints, dims: Ints | None) -> int:
    """How many elements go into each element of a reduction."""
    return math.prod([size_along(shape, dim) for dim in dims] if dims else shape)


def greatest(tensor: Value, dims: Ints | None) -> Value:
    """The maximum over `dims`, which are kept, as a constant. That of no elements is -inf."""
    if reduced_count(tensor.shape, dims) == 0:
        return op.fill_scalar(reduced_shape(tensor.shape, dims, True), -math.inf, tensor.dtype)
    return op.stop_gradient(op.reduce_max(tensor, () if dims is None else dims, True))


def summed_to(tensor: Value, model: Value) -> Value:
    """Undoes the broadcasting of `model`, which has the same rank."""
    # To a reduction no axes means all of them, so there is always a new first one.
    axes = [axis + 1 for axis in range(model.ndim) if model.shape[axis] == 1]
    sums = op.sum_ext(op.expand_dims(tensor, 0), (0, *axes), False, model.dtype)
    return op.reshape(sums, model.shape)


def looked_up(vector: Value, index: Value) -> Value:
    """`vector[index]`, for an index that is known to be no mask."""
    return op.reshape(op.index_select(vector, 0, flat(index)), index.shape)


def refused_if_any(is_invalid: Value, tensor: Value) -> Value:
    """`tensor`, unless a flag is set. A body cannot test contents, but a bad index is refused."""
    index = op.cast(op.reduce_any(flat(is_invalid), (0,), True), "int64")
    return op.reshape(op.index_select(op.expand_dims(tensor, 0), 0, index), tensor.shape)


def sums_at(slices: Value, axis: int, index: Value, size: int) -> Value:
    """The transpose of `index_select` from a dimension of `size` elements."""
    zeros = op.new_zeros(slices, with_size(slices.shape, axis % slices.ndim, size))
    return op.index_add_ext(zeros, index, slices, axis)


def _bit_values() -> Value:
    return 2 ** op.arange(0, 8, 1, "uint8")


def packed_bits(flags: Value, byte_count: int) -> Value:
    """The last dimension as `byte_count` bytes, from the lowest bit of each."""
    padded = op.constant_pad_nd(flags, (0, byte_count * 8 - flags.shape[-1]), False)
    bits = op.reshape(padded, (*flags.shape[:-1], byte_count, 8))
    return op.sum_ext(bits * _bit_values(), (-1,), False, "uint8")


def unpacked_bits(packed: Value, count: int) -> Value:
    """The first `count` flags of each row that `packed_bits` made."""
    bits = op.cast(op.expand_dims(packed, -1) & _bit_values(), "bool")
    return op.narrow(op.reshape(bits, (*packed.shape[:-1], packed.shape[-1] * 8)), -1, 0, count)
