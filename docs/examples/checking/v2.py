import opdialect
from opdialect import Tensor, require

my = opdialect.Dialect("my")


@my.operator
def total(x: Tensor, axis: int = -1) -> Tensor:
    require(-x.ndim <= axis < x.ndim, "'axis' is out of range")
    require(x.ndim <= 4, "'x' must have at most 4 dimensions")
    return Tensor([n for at, n in enumerate(x.shape) if at != axis % x.ndim], x.dtype)
