"""Kernels that copy an array with one part replaced."""

from opdialect.libraries.ms.kernels import kernel
from opdialect.libraries.ms.kernels.arrays import Array, along


@kernel
def slice_scatter(input: Array, src: Array, dim: int, start: int, end: int, step: int) -> Array:
    output = input.copy()
    output[along(dim, slice(start, end, step))] = src
    return output
