"""Operators that read the elements named by indices or masks, and their adjoints.

A negative index counts from the end.
"""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, broadcast, data_dependent, require
from opdialect.libraries.ms.base import (
    IndexTensor,
    IntOrTensor,
    Ints,
    Mask,
    Natural,
    Tensors,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.rules import axis_of, require_dtype, require_shape, with_size

MASK_DTYPES = ("bool", "uint8")

IndexVector: TypeAlias = Annotated[IndexTensor, Constraint(ranks=(0, 1))]
Indices: TypeAlias = Annotated[Tensors, Constraint(dtypes=("int32", "int64", *MASK_DTYPES))]
Table: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(2,))]


def require_fits_along(index: Tensor, shape: Ints, dim: int) -> None:
    """`index` holds positions along `dim`, and its own place gives the others."""
    require(index.ndim == len(shape), f"'index' must have rank {len(shape)}, got {index.shape}")
    axis = axis_of(dim, len(shape), "dim")
    require(
        all(at == axis or size <= shape[at] for at, size in enumerate(index.shape)),
        f"'index' {index.shape} may exceed the input {shape} only in dimension {axis}",
    )


def selected_shape(shape: Ints, dim: int, index: Tensor, name: str = "dim") -> Ints:
    """The shape of the slices along `dim` that a vector of indices names."""
    axis = axis_of(dim, len(shape), name)
    require(len(shape) > 0 or index.size == 1, "'index' into a scalar must have one entry")
    return with_size(shape, axis, index.size) if shape else ()


def indexed_parts(shape: Ints, indices: Tensors) -> tuple[Ints, Ints]:
    """The common shape of the integer indices, and the dimensions that no index covers."""
    require(len(indices) > 0, "'indices' must not be empty")
    common: Ints = ()
    covered = 0
    for index in indices:
        if index.dtype in MASK_DTYPES:
            require(index.ndim > 0, "a mask in 'indices' must not be a scalar")
            require(
                index.shape == shape[covered : covered + index.ndim],
                f"the mask {index.shape} in 'indices' does not fit {shape} at dimension {covered}",
            )
            covered += index.ndim
        else:
            common = broadcast(common, index.shape)
            covered += 1
    require(covered <= len(shape), f"'indices' cover {covered} dimensions of {shape}")
    return common, shape[covered:]


def has_mask(indices: Tensors) -> bool:
    return any(index.dtype in MASK_DTYPES for index in indices)


@ms.operator
def gather_d(x: Tensor, dim: IntOrTensor, index: IndexTensor) -> Tensor:
    """For each place in `index`, the element of `x` there, moved along `dim` to that index."""
    require_fits_along(index, x.shape, dim)
    return Tensor(index.shape, x.dtype)


@gather_d.gradient
def _(x: Value, dim: int, index: Value, dout: Value) -> tuple[Value, None]:
    return op.gather_d_grad_v2(x, dim, index, dout), None


@ms.operator(has_function=False, differentiable=False, results="dx")
def gather_d_grad_v2(x: Tensor, dim: int, index: IndexTensor, dout: Tensor) -> Tensor:
    """Adds `dout` into zeros shaped like `x`, at the places that `gather_d` reads."""
    require_fits_along(index, x.shape, dim)
    require_shape(dout, index.shape, "dout")
    return Tensor(x.shape, dout.dtype)


@ms.operator(function_name="index_select_ext")
def index_select(input: Tensor, dim: int, index: IndexVector) -> Tensor:
    """The slices along `dim` that `index` names."""
    return Tensor(selected_shape(input.shape, dim, index), input.dtype)


@index_select.gradient
def _(input: Value, dim: int, index: Value, dout: Value) -> tuple[Value, None]:
    return op.index_add_ext(op.zeros_like_ext(input), index, dout, dim), None


def _indexed(input: Tensor, indices: Tensors) -> Tensor:
    common, rest = indexed_parts(input.shape, indices)
    if has_mask(indices):
        return Tensor((*common[:-1], data_dependent(), *rest), input.dtype)
    return Tensor(common + rest, input.dtype)


@ms.operator
def index(input: Tensor, indices: Indices) -> Tensor:
    """NumPy's `input[indices]`, for integer tensors and masks over the leading dimensions."""
    return _indexed(input, indices)


@ms.operator(has_function=False)
def inner_index(input: Tensor, indices: Indices) -> Tensor:
    """The same as `index`, which MindSpore lowers to it."""
    return _indexed(input, indices)


@index.gradient
def _(input: Value, indices: Value, dout: Value) -> tuple[Value, None]:
    return op.inplace_index_put(op.zeros_like_ext(input), indices, dout, True), None


@ms.operator(results="values")
def masked_select(input: Tensor, mask: Mask) -> Tensor:
    """The elements where `mask` holds, as a vector. The two are broadcast together."""
    broadcast(input.shape, mask.shape)
    return Tensor((data_dependent(),), input.dtype)


@masked_select.gradient
def _(input: Value, mask: Value, dout: Value) -> tuple[Value, None]:
    return op.masked_select_grad(input, mask, dout), None


@ms.operator(has_function=False, differentiable=False, results="values")
def masked_select_grad(
    input: Tensor, mask: Mask, grad: Annotated[Tensor, Constraint(ranks=(1,))]
) -> Tensor:
    """`grad` among zeros where `mask` holds, in the shape that it and the input broadcast to."""
    require_dtype(grad, input.dtype, "grad")
    return Tensor(broadcast(input.shape, mask.shape), input.dtype)


@ms.operator(has_function=False, differentiable=False)
def non_zero(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one element to a row."""
    return Tensor((data_dependent(), input.ndim), "int64")


@ms.operator(has_function=False, differentiable=False)
def inner_non_zero(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one element to a column."""
    return Tensor((input.ndim, data_dependent()), "int64")


@ms.operator(has_function=False, differentiable=False)
def non_zero_ext(input: Tensor) -> list[Tensor]:
    """The coordinates of the elements that are not zero, one vector to a dimension."""
    return [Tensor((data_dependent(),), "int64")] * max(input.ndim, 1)


def _require_row(padding_idx: int | None, rows: int) -> None:
    require(
        padding_idx is None or -rows <= padding_idx < rows,
        f"'padding_idx' must be in [{-rows}, {rows}), got {padding_idx}",
    )


@ms.operator(
    has_function=False,
    results="output1",
    writes=("weight",),
    writes_if="max_norm",
    labels={
        "side_effect_mem": True,
        "gradient_exceptions": ("padding_idx", "max_norm", "scale_grad_by_freq"),
    },
)
def embedding(
    input: IndexTensor,
    weight: Table,
    padding_idx: int | None = None,
    max_norm: Annotated[float, Constraint(minimum=0)] | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The rows of `weight` that the input names.

    With `max_norm`, those of the rows that are longer are first scaled down, in `weight` itself.
    """
    _require_row(padding_idx, weight.shape[0])
    return Tensor((*input.shape, weight.shape[1]), weight.dtype)


@embedding.gradient
def _(
    input: Value, weight: Value, padding_idx: int | None, scale_grad_by_freq: bool, dout: Value
) -> tuple[None, Value]:
    rows = weight.shape[0]
    return None, op.embedding_dense_backward(dout, input, rows, padding_idx, scale_grad_by_freq)


@ms.operator(has_function=False, differentiable=False)
def embedding_dense_backward(
    grad: FloatTensor,
    indices: IndexTensor,
    num_weights: Natural,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The gradient of an embedding's table: each row's sum, or mean, and zero for the padding."""
    require(grad.ndim > 0, "'grad' must not be a scalar")
    require_shape(grad, (*indices.shape, grad.shape[-1]), "grad")
    _require_row(padding_idx, num_weights)
    return Tensor((num_weights, grad.shape[-1]), grad.dtype)
