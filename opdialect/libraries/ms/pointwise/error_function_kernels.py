"""The error function, its complement and its inverse, from SciPy."""

from opdialect.libraries.ms.kernels import KERNELS
from opdialect.libraries.ms.kernels.common import Array
from opdialect.libraries.ms.pointwise.elementwise_kernels import formula_kernel, in_place, special


@formula_kernel
def erf(x: Array) -> Array:
    return special().erf(x)


@formula_kernel
def erfc(x: Array) -> Array:
    return special().erfc(x)


@formula_kernel
def erfinv(x: Array) -> Array:
    return special().erfinv(x)


KERNELS["inplace_erfinv"] = in_place(KERNELS["erfinv"])
