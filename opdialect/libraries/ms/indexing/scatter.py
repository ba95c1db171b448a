"""Operators that write the elements named by indices, in a copy or in place.

Of several plain writes to one place the last wins, and it alone gets a gradient.
"""

from typing import Annotated, Literal, TypeAlias

from opdialect.api import Constraint, Number, Tensor, promote, require
from opdialect.libraries.ms.base import (
    IndexTensor,
    IntOrTensor,
    Ints,
    NumberOrTensor,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.indexing.indexing import (
    IndexVector,
    Indices,
    has_mask,
    indexed_parts,
    require_fits_along,
    selected_shape,
)
from opdialect.libraries.ms.rules import (
    axis_of,
    require_broadcasts_to,
    require_dtype,
    require_shape,
)

Combine: TypeAlias = Literal["add", "multiply"]
Reduce: TypeAlias = Literal["none", "add", "multiply"]

_EFFECT = {"side_effect_mem": True}
_in_place = ms.operator(inplace="input", has_function=False, labels=_EFFECT)


def _scattered(input: Tensor, dim: int, index: Tensor, src: Tensor | None = None) -> Tensor:
    require_fits_along(index, input.shape, dim)
    if src is not None:
        require_dtype(src, input.dtype, "src")
        require(src.ndim == index.ndim, f"'src' must have rank {index.ndim}, got {src.shape}")
        require(
            all(size <= src.shape[at] for at, size in enumerate(index.shape)),
            f"'src' {src.shape} must be no smaller than 'index' {index.shape}",
        )
    return input


def _nonempty(input: Tensor) -> Tensor:
    require(0 not in input.shape, f"'input' must not be empty, got {input.shape}")
    return input


@ms.operator(has_function=False, results="out")
def scatter(
    input: Tensor, dim: IntOrTensor, index: IndexTensor, src: Tensor, reduce: Reduce = "none"
) -> Tensor:
    """A copy with `src` written, added or multiplied in at the places that `gather_d` reads."""
    return _scattered(_nonempty(input), dim, index, src)


@ms.operator(has_function=False, results="out")
def scatter_value(
    input: Tensor, dim: IntOrTensor, index: IndexTensor, src: Number, reduce: Reduce = "none"
) -> Tensor:
    """Like `scatter`, with one number for every place."""
    return _scattered(_nonempty(input), dim, index)


@ms.operator(has_function=False)
def scatter_add_ext(input: Tensor, dim: int, index: IndexTensor, src: Tensor) -> Tensor:
    """A copy with `src` added at the places that `gather_d` reads."""
    return _scattered(input, dim, index, src)


@ms.operator(inplace="input", labels=_EFFECT)
def inplace_scatter_add(input: Tensor, dim: IntOrTensor, index: IndexTensor, src: Tensor) -> Tensor:
    """`scatter_add_ext` in place."""
    return _scattered(input, dim, index, src)


@_in_place
def inplace_scatter_src(input: Tensor, dim: IntOrTensor, index: IndexTensor, src: Tensor) -> Tensor:
    """Writes `src` at the places that `gather_d` reads."""
    return _scattered(input, dim, index, src)


@_in_place
def inplace_scatter_src_reduce(
    input: Tensor, dim: IntOrTensor, index: IndexTensor, src: Tensor, reduce: Combine
) -> Tensor:
    """Adds or multiplies `src` in at the places that `gather_d` reads."""
    return _scattered(input, dim, index, src)


@_in_place
def inplace_scatter_value(
    input: Tensor, dim: IntOrTensor, index: IndexTensor, value: NumberOrTensor
) -> Tensor:
    """Writes a number at the places that `gather_d` reads."""
    return _scattered(input, dim, index)


@_in_place
def inplace_scatter_value_reduce(
    input: Tensor, dim: IntOrTensor, index: IndexTensor, value: NumberOrTensor, reduce: Combine
) -> Tensor:
    """Adds or multiplies a number in at the places that `gather_d` reads."""
    return _scattered(input, dim, index)


def _tickets(like: Value) -> Value:
    """A different number for each element. Those that survive a write tell which element won."""
    return op.reshape(op.arange(0, like.size, 1), like.shape)


def _padded(gradient: Value, src: Value) -> Value:
    """Zeros for the part of `src` that lies beyond the index."""
    gaps = [src.shape[axis] - gradient.shape[axis] for axis in reversed(range(src.ndim))]
    return op.constant_pad_nd(gradient, [width for gap in gaps for width in (0, gap)])


def _through_value(dim: int, index: Value, value: float, reduce: str, dout: Value) -> Value:
    if reduce == "add":
        return dout
    if reduce == "none":
        return op.inplace_scatter_value(op.copy(dout), dim, index, 0)
    return op.inplace_scatter_value_reduce(op.copy(dout), dim, index, value, "multiply")


def gathered_by_last_write(dout: Value, dim: int, index: Value) -> Value:
    """The gradient of what was written at `index`: zero where a later write replaced it."""
    tickets = _tickets(index)
    winners = op.inplace_scatter_src(op.zeros_like_ext(dout, "int64"), dim, index, tickets)
    won = op.equal(op.gather_d(winners, dim, index), tickets)
    return op.select(won, op.gather_d(dout, dim, index), 0)


def _through_write(dim: int, index: Value, src: Value, dout: Value) -> tuple[Value, None, Value]:
    written = gathered_by_last_write(dout, dim, index)
    return _through_value(dim, index, 0, "none", dout), None, _padded(written, src)


def _through_product(
    input: Value, dim: int, index: Value, src: Value, dout: Value
) -> tuple[Value, None, Value]:
    # As in `prod_ext`, zeros are counted apart, since they cannot be divided out.
    used = op.slice(src, [0] * index.ndim, index.shape)
    is_zero = op.equal(used, 0)
    factors = op.select(is_zero, 1, in_float64(used))
    zeros = op.gather_d_grad_v2(dout, dim, index, op.cast(is_zero, "int64"))
    scaled = op.inplace_scatter_src_reduce(
        op.copy(in_float64(dout)), dim, index, factors, "multiply"
    )
    others = op.gather_d(scaled * input, dim, index) / factors
    others = op.select(op.equal(op.gather_d(zeros, dim, index), is_zero), others, 0)
    return op.select(op.equal(zeros, 0), scaled, 0), None, _padded(others, src)


def _through_sum(dim: int, index: Value, src: Value, dout: Value) -> tuple[Value, None, Value]:
    return dout, None, _padded(op.gather_d(dout, dim, index), src)


@scatter.gradient
@inplace_scatter_src_reduce.gradient
def _(
    input: Value, dim: int, index: Value, src: Value, reduce: str, dout: Value
) -> tuple[Value, None, Value]:
    if reduce == "add":
        return _through_sum(dim, index, src, dout)
    if reduce == "multiply":
        return _through_product(input, dim, index, src, dout)
    return _through_write(dim, index, src, dout)


scatter_add_ext.gradient(_through_sum)
inplace_scatter_src.gradient(_through_write)


@scatter_value.gradient
def _(dim: int, index: Value, src: float, reduce: str, dout: Value) -> tuple[Value, None]:
    return _through_value(dim, index, src, reduce, dout), None


@inplace_scatter_value.gradient
def _(dim: int, index: Value, dout: Value) -> tuple[Value, None]:
    return _through_value(dim, index, 0, "none", dout), None


@inplace_scatter_value_reduce.gradient
def _(dim: int, index: Value, value: float, reduce: str, dout: Value) -> tuple[Value, None]:
    return _through_value(dim, index, value, reduce, dout), None


@ms.operator
def index_fill_scalar(input: Tensor, dim: int, index: IndexVector, value: Number) -> Tensor:
    """A copy in which the slices along `dim` that `index` names hold `value`."""
    axis_of(dim, input.ndim, "dim")
    return input


@index_fill_scalar.gradient
def _(dim: int, index: Value, dout: Value) -> tuple[Value, None]:
    return op.index_fill_scalar(dout, dim, index, 0), None


@ms.operator
def index_fill_tensor(
    input: Tensor, dim: int, index: IndexVector, value: Annotated[Tensor, Constraint(ranks=(0,))]
) -> Tensor:
    """Like `index_fill_scalar`, with the value in a tensor."""
    axis_of(dim, input.ndim, "dim")
    return input


@index_fill_tensor.gradient
def _(dim: int, index: Value, dout: Value) -> tuple[Value, None, Value]:
    is_filled = op.index_fill_scalar(op.zeros_like_ext(dout, "bool"), dim, index, True)
    return op.select(is_filled, 0, dout), None, op.select(is_filled, dout, 0)


def _added(input: Tensor, shape: Ints, source: Tensor, alpha: float) -> Tensor:
    require_shape(source, shape, "source")
    require_dtype(source, input.dtype, "source")
    require(
        alpha == 1 or promote(input.dtype, alpha) == input.dtype,
        f"'alpha' {alpha} cannot scale a tensor of {input.dtype}",
    )
    return input


@ms.operator(has_function=False, dtype_groups=[("input", "source")])
def index_add_ext(
    input: Tensor, index: IndexVector, source: Tensor, axis: int, alpha: Number = 1
) -> Tensor:
    """A copy with `alpha` times each slice of `source` added to the slice that `index` names."""
    return _added(input, selected_shape(input.shape, axis, index, "axis"), source, alpha)


@index_add_ext.gradient
def _(index: Value, axis: int, alpha: float, dout: Value) -> tuple[Value, None, Value]:
    return dout, None, op.index_select(dout, axis, index) * alpha


@ms.operator(inplace="input", class_name="InplaceIndexAddExt", has_function=False, labels=_EFFECT)
def inplace_index_add(
    input: Tensor, dim: int, index: IndexVector, source: Tensor, alpha: Number = 1
) -> Tensor:
    """`index_add_ext` in place."""
    return _added(input, selected_shape(input.shape, dim, index), source, alpha)


@inplace_index_add.gradient
def _(dim: int, index: Value, alpha: float, dout: Value) -> tuple[Value, None, Value]:
    return dout, None, op.index_select(dout, dim, index) * alpha


def _put(input: Tensor, indices: Indices, values: Tensor) -> Tensor:
    common, rest = indexed_parts(input.shape, indices)
    require_dtype(values, input.dtype, "values")
    if has_mask(indices):
        rank = max(len(common), 1) + len(rest)
        require(values.ndim <= rank, f"'values' must have rank {rank} at most, got {values.shape}")
    else:
        require_broadcasts_to(values, common + rest, "values")
    return input


@ms.operator(inplace="input", function_name="index_put_", labels=_EFFECT)
def inplace_index_put(
    input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False
) -> Tensor:
    """Writes `values`, or adds them, at the places that `index` reads."""
    return _put(input, indices, values)


@_in_place
def inner_inplace_index_put(
    input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False
) -> Tensor:
    """The same as `inplace_index_put`, which MindSpore lowers to it."""
    return _put(input, indices, values)


@inplace_index_put.gradient
def _(indices: Value, accumulate: bool, dout: Value) -> tuple[Value, None, Value]:
    written = op.index(dout, indices)
    if accumulate:
        return dout, None, written
    tickets = _tickets(written)
    winners = op.inplace_index_put(op.zeros_like_ext(dout, "int64"), indices, tickets)
    kept = op.inplace_index_put(op.copy(dout), indices, op.new_zeros(dout, ()))
    return kept, None, op.select(op.equal(op.index(winners, indices), tickets), written, 0)
