import opdialect
from opdialect import FloatTensor, Tensor

ms = opdialect.load("ms").operators
my = opdialect.Dialect("my")


@my.composite
def swish(x: FloatTensor, beta: float = 1.0) -> Tensor:
    return x * ms.sigmoid(x * beta)
