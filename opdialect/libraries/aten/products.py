"""Products of matrices."""

from opdialect.api import DType, Number, broadcast, promote, require
from opdialect.libraries.aten.base import Floating, Ints, Value, Values, ms, overload
from opdialect.libraries.aten.promotion import category, or_own
from opdialect.libraries.common.einsum import contracted, einstein_sum
from opdialect.libraries.ms.bodies import as_dtype
from opdialect.libraries.ms.images.taps import column
from opdialect.libraries.ms.rules import axes_of, existing_axis, require_dtype, require_shape


@overload("mm")
def mm(self: Value, mat2: Value) -> Value:
    """The product of two matrices."""
    return ms.mm_ext(self, mat2)


@overload("bmm")
def bmm(self: Value, mat2: Value) -> Value:
    """The products of two batches of matrices."""
    return ms.bmm_ext(self, mat2)


@overload("matmul", "linalg_matmul")
def matmul(self: Value, other: Value) -> Value:
    """`self @ other`"""
    return self @ other


@overload("addmm", in_place=True)
def addmm(self: Value, mat1: Value, mat2: Value, beta: Number = 1, alpha: Number = 1) -> Value:
    """`beta * self + alpha * (mat1 @ mat2)`"""
    return ms.addmm(self, mat1, mat2, beta, alpha)


@overload("baddbmm", in_place=True)
def baddbmm(
    self: Value, batch1: Value, batch2: Value, beta: Number = 1, alpha: Number = 1
) -> Value:
    """As `addmm`, for batches of matrices."""
    return ms.baddbmm(self, batch1, batch2, beta, alpha)


@overload("linear")
def linear(input: Value, weight: Value, bias: Value | None = None) -> Value:
    """`input @ weight.T + bias`"""
    return ms.dense(input, weight, bias)


@overload("outer")
def outer(self: Value, vec2: Value) -> Value:
    """The products of all pairs of elements of two vectors."""
    return ms.outer(self, vec2)


@overload("dot")
def dot(self: Value, tensor: Value) -> Value:
    """The product of two vectors."""
    return ms.dot(self, tensor)


@overload("mv")
def mv(self: Value, vec: Value) -> Value:
    """The product of a matrix and a vector."""
    return ms.mv(self, vec)


@overload("addmv", in_place=True)
def addmv(self: Value, mat: Value, vec: Value, beta: Number = 1, alpha: Number = 1) -> Value:
    """`beta * self + alpha * (mat @ vec)`"""
    return ms.addmv(self, mat, vec, beta, alpha)


@overload("einsum")
def einsum(equation: str, tensors: Values, path: Ints | None = None) -> Value:
    """An Einstein sum. The tensors are multiplied from left to right, whatever `path` says."""
    require(len(tensors) > 0, "'tensors' must not be empty")
    dtype = promote(*[each.dtype for each in tensors])
    require(category(dtype) > 1 or dtype == "int64", f"it needs floats or int64, got {dtype}")
    return einstein_sum(tuple([as_dtype(each, dtype) for each in tensors]), equation)


@overload("tensordot")
def tensordot(self: Value, other: Value, dims_self: Ints, dims_other: Ints) -> Value:
    """The products of all pairs of elements, summed over pairs of dimensions."""
    require(len(dims_self) == len(dims_other), "'dims_self' and 'dims_other' must have one length")
    require_dtype(other, self.dtype, "other")
    left = axes_of(dims_self, self.ndim, "dims_self")
    right = axes_of(dims_other, other.ndim, "dims_other")
    labels = [
        left[right.index(axis)] if axis in right else self.ndim + axis for axis in range(other.ndim)
    ]
    kept = [label for label in (*range(self.ndim), *labels) if label not in left]
    return contracted(self, list(range(self.ndim)), other, labels, kept)[0]


@overload("linalg_cross")
def cross(self: Value, other: Value, dim: int = -1) -> Value:
    """The cross products of vectors of three elements."""
    require(self.ndim == other.ndim, f"{self.shape} and {other.shape} must have one rank")
    axis, shape = existing_axis(dim, self.ndim, "dim"), broadcast(self.shape, other.shape)
    require(self.shape[axis] == 3 and other.shape[axis] == 3, f"dimension {dim} must have size 3")
    return ms.cross(ms.broadcast_to(self, shape), ms.broadcast_to(other, shape), axis)


@overload("linalg_inv")
def inverse(A: Value) -> Value:
    """The inverse of each matrix."""
    return ms.matrix_inverse_ext(A)


@overload("_grouped_mm")
def grouped_mm(
    self: Floating,
    mat2: Floating,
    offs: Value | None = None,
    bias: Value | None = None,
    out_dtype: DType | None = None,
) -> Value:
    """Multiplies each group of rows by its own matrix of `mat2`. `offs` holds where each ends.

    Without `offs`, `self` has a matrix for each group too.
    """
    require(bias is None, "'bias' is not supported")
    require(or_own(out_dtype, self) == self.dtype, f"'out_dtype' must be {self.dtype}")
    if offs is None:
        return ms.bmm_ext(self, mat2)
    require(self.ndim == 2 and mat2.ndim == 3, "'offs' needs a matrix and a batch of matrices")
    require_shape(offs, (mat2.shape[0],), "offs")
    groups = column(
        ms.searchsorted(offs, ms.arange(0, self.shape[0], 1, offs.dtype), None, "int64", True)
    )
    # Sizes that depend on the data are avoided by multiplying all rows by each matrix.
    products = ms.new_zeros(self, (self.shape[0], mat2.shape[2]))
    for group in range(mat2.shape[0]):
        products = ms.select(groups == group, self @ mat2[group], products)
    return products
