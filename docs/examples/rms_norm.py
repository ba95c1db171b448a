import numpy as np

import opdialect
from opdialect import FloatTensor, Tensor, require

my = opdialect.Dialect("my")


@my.operator
def rms_norm(x: FloatTensor, gamma: FloatTensor, eps: float = 1e-6) -> Tensor:
    """Scale x by the inverse root mean square of its last dimension."""
    require(gamma.shape == x.shape[-1:], "gamma must match the last dimension of x")
    return Tensor(x.shape, x.dtype)


@rms_norm.kernel
def _(x, gamma, eps):
    mean_square = np.square(x).sum(-1, keepdims=True) / max(gamma.size, 1)
    return np.asarray(x / np.sqrt(mean_square + eps) * gamma, x.dtype)
