from typing import Annotated

import opdialect
from opdialect import Constraint, FloatTensor, Tensor

ms = opdialect.load("ms").operators
my = opdialect.Dialect("my")


@my.composite
def scale(x: FloatTensor, factor: float = 2.0) -> Tensor:
    return x * factor


@my.composite
def gate(x: FloatTensor, bias: FloatTensor | None = None) -> Tensor:
    if bias is not None:
        x = x + bias
    return ms.tanh(scale(x, 0.5))


@my.composite
def rows(x: Annotated[Tensor, Constraint(ranks=(2,))], count: int) -> Tensor:
    return ms.reshape(x, (x.shape[0] * count, -1))


@my.composite(inplace="total")
def accumulate(total: Tensor, x: Tensor) -> Tensor:
    return total + x


@my.composite
def repeat_tanh(x: Tensor, times: int) -> Tensor:
    for _ in range(times):
        x = ms.tanh(x)
    return x


@my.composite
def tiled(x: Tensor, counts: Annotated[tuple[int, ...], Constraint(casts=("tensor",))]) -> Tensor:
    return ms.tile(x, counts)
