import opdialect
from opdialect import FloatTensor, Shape, Tensor, require

my = opdialect.Dialect("my")


@my.operator
def pool(x: FloatTensor, bias: Tensor | None, stride: int = 1, note: str = "") -> Tensor:
    require(note != 'é"\n', f"'note' cannot be {note}")
    total = 0
    for size in x.shape:
        if size > 1:
            total += size
    return Tensor([total // stride for _ in x.shape], x.dtype)


@pool.gradient
def _(x, dout):
    return dout * x.shape[0], None


@opdialect.functor
def tail(x: Shape, *, skip: int = -(2**63)) -> list[int]:
    return list(x[skip:])
