from typing import Annotated

import opdialect
from opdialect import Constraint, Dialect, Shape, Tensor, TensorOrNumber

my = Dialect("my")
ms = opdialect.load("ms").operators


def halved(size, up=False):
    return (size + 1) // 2 if up else size // 2


@my.operator
def helper(x: Tensor, n: int) -> Tensor:
    return Tensor([halved(n), halved(7, up=True)], x.dtype)


@opdialect.functor
def tail(shape: Shape, *, start: int = 1):
    return shape[start:]


@my.operator
def calls_functor(x: Tensor) -> Tensor:
    return Tensor(tail(x, start=2), x.dtype)


@my.operator(dtype_groups=[("a", "b")])
def callee(a: Tensor, b: TensorOrNumber, k: Annotated[int, Constraint(minimum=1)]) -> Tensor:
    return Tensor([k], b.dtype)


@my.operator
def caller(x: Tensor, n: int) -> Tensor:
    return callee(x, 0.5, k=n)


@my.operator
def scaled(x: Tensor, y: Tensor, is_scaled: bool) -> Tensor: ...


@scaled.gradient
def _(y, is_scaled, out, dout):
    if is_scaled:
        dout = dout * 2
    return -dout @ ms.exp(y) + out.reshape(3, 1), None
