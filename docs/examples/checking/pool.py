from typing import Annotated

import numpy as np

import opdialect
from opdialect import Constraint, FloatTensor, Tensor, require

my = opdialect.Dialect("my")
Signal = Annotated[FloatTensor, Constraint(ranks=(1,))]
Positive = Annotated[int, Constraint(minimum=1)]


@my.operator(differentiable=False)
def max_pool(x: Signal, window: Positive, stride: Positive, ceil_mode: bool = False) -> Tensor:
    """This rule has a bug: in ceil mode it counts a last window that starts beyond `x`."""
    require(window <= x.size, "'window' must fit into 'x'")
    slack = x.size - window + (stride - 1 if ceil_mode else 0)
    return Tensor((slack // stride + 1,), x.dtype)


@max_pool.kernel
def _(x, window, stride, ceil_mode):
    end = len(x) - window + (stride if ceil_mode else 1)
    return np.array([x[at : at + window].max() for at in range(0, min(end, len(x)), stride)])
