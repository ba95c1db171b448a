"""Pieces of shape rules that several families share."""

from opdialect.api import Tensor, require


def axis_of(dim: int, rank: int, name: str) -> int:
    """`dim` counted from the front. A scalar takes 0 and -1, as if it had one dimension."""
    bound = max(rank, 1)
    require(-bound <= dim < bound, f"'{name}' must be in [{-bound}, {bound}), got {dim}")
    return dim + bound if dim < 0 else dim


def axes_of(dims: tuple[int, ...], rank: int, name: str) -> list[int]:
    axes = [axis_of(dim, rank, name) for dim in dims]
    require(len(set(axes)) == len(axes), f"'{name}' repeats a dimension: {dims}")
    return axes


def existing_axis(dim: int, rank: int, name: str) -> int:
    """Like `axis_of`, for an operator that has no meaning on a scalar."""
    require(rank > 0, f"'{name}' cannot name a dimension of a scalar")
    return axis_of(dim, rank, name)


def size_along(shape: tuple[int, ...], axis: int) -> int:
    """A scalar counts as one element."""
    return shape[axis] if shape else 1


def without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]


def with_size(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def with_new_axis(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis:])


def reduced_shape(
    shape: tuple[int, ...], dims: tuple[int, ...] | None, keep: bool, name: str = "dim"
) -> tuple[int, ...]:
    """What a reduction over `dims` leaves. None and () stand for all dimensions."""
    if not dims:
        return (1,) * len(shape) if keep else ()
    axes = axes_of(dims, len(shape), name)
    if keep:
        return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def require_shape(tensor: Tensor | None, shape: tuple[int, ...], name: str) -> None:
    """Like the checks below, it lets an absent tensor pass."""
    if tensor is not None:
        require(tensor.shape == shape, f"'{name}' must have shape {shape}, got {tensor.shape}")


def require_dtype(tensor: Tensor | None, dtype: str, name: str) -> None:
    if tensor is not None:
        require(tensor.dtype == dtype, f"'{name}' must have dtype {dtype}, got {tensor.dtype}")


def require_type(tensor: Tensor | None, shape: tuple[int, ...], dtype: str, name: str) -> None:
    require_shape(tensor, shape, name)
    require_dtype(tensor, dtype, name)


def require_broadcasts_to(tensor: Tensor | None, shape: tuple[int, ...], name: str) -> None:
    if tensor is not None:
        fits = tensor.ndim <= len(shape) and all(
            tensor.shape[-1 - at] in (1, shape[-1 - at]) for at in range(tensor.ndim)
        )
        require(fits, f"'{name}' must broadcast to shape {shape}, got {tensor.shape}")


def require_flags(output_mask: tuple[int, ...], count: int) -> None:
    require(len(output_mask) == count, f"'output_mask' must have {count} flags, got {output_mask}")


def require_filled(input: Tensor, rank: int, name: str) -> None:
    for at in range(rank):
        require(
            input.shape[at - rank] > 0, f"'{name}' has an empty spatial dimension: {input.shape}"
        )


def statistic_dtype(dtype: str) -> str:
    """Statistics of half-precision data are kept in float32."""
    return "float64" if dtype == "float64" else "float32"


def like(tensor: Tensor) -> Tensor:
    return Tensor(tensor.shape, tensor.dtype)


def matching(tensor: Tensor, name: str, model: Tensor) -> Tensor:
    """`model`, once `tensor` is known to have its shape and dtype."""
    require_type(tensor, model.shape, model.dtype, name)
    return model
