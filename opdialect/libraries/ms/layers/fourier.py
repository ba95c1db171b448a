"""The discrete Fourier transform, on pairs of floats so that gradients pass through it."""

from opdialect.api import FloatTensor, Tensor, require
from opdialect.libraries.ms.base import Value, ms, op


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
