from opdialect import Dialect, Tensor, require

my = Dialect("my")


@my.operator
def branch(x: Tensor, n: int, double: bool) -> Tensor:
    if double:
        n = n + n
    return Tensor([n], x.dtype)


@my.operator
def early_return(x: Tensor, n: int | None) -> Tensor:
    if n is None:
        return x
    return Tensor([n], x.dtype)


@my.operator
def loop(x: Tensor) -> Tensor:
    total = 0
    for size in x.shape:
        total += size
    return Tensor([total], x.dtype)


@my.operator
def unrolled(x: Tensor, n: int) -> Tensor:
    for step in (2, 3):
        n = n // step
    return Tensor([n], x.dtype)


@my.operator
def comprehension(x: Tensor) -> Tensor:
    return Tensor([size - 1 for size in x.shape], x.dtype)


@my.operator
def filtered(x: Tensor) -> Tensor:
    return Tensor([size for size in x.shape if size != 1], x.dtype)


@my.operator
def required(x: Tensor, n: int) -> Tensor:
    require(n > 0, f"'n' is {n}")
    assert n < 9
    return x
