"""Operators whose kernels use what kernel.h offers beside tensors. Kernels: kit.cc."""

from typing import Annotated

import opdialect
from opdialect import Constraint, DType, FloatTensor, Tensor, require

kit = opdialect.Dialect("kit")
ms = opdialect.load("ms").operators

Matrix = Annotated[Tensor, Constraint(dtypes=("float32",), ranks=(2,), strided=True)]


@kit.operator(differentiable=False)
def convert(x: FloatTensor, dtype: DType) -> Tensor:
    return Tensor(x.shape, dtype)


@kit.operator(differentiable=False)
def limits(dtype: DType) -> Tensor:
    """The lowest, the smallest normal, the smallest and the largest number, and epsilon."""
    return Tensor((5,), dtype)


@kit.composite
def leaky(x: FloatTensor, slope: float = 0.25) -> Tensor:
    """Has a kernel, and its body for a gradient."""
    return ms.select(x > 0, x, x * slope)


@kit.composite
def twice_leaky(x: FloatTensor) -> Tensor:
    """Has no kernel."""
    return leaky(leaky(x))


@kit.operator(differentiable=False)
def threads_of(count: int, grain: int, fail_at: int = -1) -> tuple[Tensor, Tensor]:
    """For each index of a parallel loop, the thread that took it and how often it was taken."""
    return Tensor((count,), "int64"), Tensor((count,), "int64")


@kit.operator(differentiable=False)
def reverse(x: Annotated[Tensor, Constraint(dtypes=("float32",), ranks=(1,))]) -> Tensor:
    """By way of a workspace."""
    return x


@kit.operator(differentiable=False)
def layout(x: Matrix) -> tuple[Tensor, Tensor]:
    """A copy, and the strides and the address that the kernel saw."""
    return x, Tensor((3,), "int64")


@kit.operator(inplace="x", differentiable=False)
def add_(x: Matrix, y: Matrix) -> Tensor:
    require(x.shape == y.shape, "'y' must have the shape of 'x'")
    return x


@kit.operator(view="x", differentiable=False)
def flat(x: Annotated[Tensor, Constraint(dtypes=("float32",))]) -> Tensor:
    return Tensor((x.size,), x.dtype)


kit.overload("typed", convert, limits)
