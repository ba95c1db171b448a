"""The discrete Fourier transform, on pairs of floats so that gradients pass through it."""

from typing import Annotated

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import Value, ms, op
from opdialect.model.dtypes import COMPLEXES


@ms.operator(has_function=False)
def fourier_transform(input: FloatTensor, inverse: bool = False) -> Tensor:
    """The unscaled transform along the last dimension but one.

    The last dimension holds a real and an imaginary part. `inverse` makes the exponent positive.
    A signal that is not finite gives NaN throughout.
    """
    require(
        input.ndim >= 2 and input.shape[-1] == 2,
        f"'input' must have a dimension of samples and a last size of 2, got {input.shape}",
    )
    require(input.shape[-2] > 0, f"'input' has no samples: {input.shape}")
    return input


@fourier_transform.gradient
def _(inverse: bool, dout: Value) -> Value:
    return op.fourier_transform(dout, not inverse)


@ms.operator(has_function=False)
def complex_to_pairs(input: Annotated[Tensor, Constraint(dtypes=COMPLEXES)]) -> Tensor:
    """The real and the imaginary part of each element, along a new last dimension."""
    return Tensor((*input.shape, 2), "float32" if input.dtype == "complex64" else "float64")


@complex_to_pairs.gradient
def _(dout: Value) -> Value:
    return op.pairs_to_complex(dout)


@ms.operator(has_function=False)
def pairs_to_complex(input: Annotated[Tensor, Constraint(dtypes=("float32", "float64"))]) -> Tensor:
    """The complex numbers whose real and imaginary parts the last dimension holds."""
    require(
        input.ndim >= 1 and input.shape[-1] == 2,
        f"'input' must have a last size of 2, got {input.shape}",
    )
    return Tensor(input.shape[:-1], "complex64" if input.dtype == "float32" else "complex128")


@pairs_to_complex.gradient
def _(dout: Value) -> Value:
    return op.complex_to_pairs(dout)
