import numpy as np

from opdialect import Dialect, Tensor

my = Dialect("my")


@my.operator
def repeat_rows(x: Tensor, times: int) -> Tensor:
    return Tensor((x.shape[0] * times, *x.shape[1:]), x.dtype)


@repeat_rows.kernel
def _(x, times):
    return np.concatenate([x] * times)
