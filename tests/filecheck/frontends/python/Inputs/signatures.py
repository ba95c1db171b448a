from typing import Annotated, Literal

from opdialect import Constraint, Dialect, DType, FloatTensor, Number, Tensor, TensorOrNumber

my = Dialect("my")


@my.operator
def kinds(x: Tensor, flag: bool, n: int, scale: float, value: Number, dtype: DType) -> Tensor:
    """One of each."""


@my.operator(results=("values", "indices"))
def forms(
    xs: list[Tensor],
    mask: Tensor | None = None,
    axes: int | tuple[int, ...] = (0, 1),
    mode: Literal["sum", "mean"] = "sum",
) -> tuple[Tensor, list[Tensor]]: ...


@my.operator
def limited(
    x: Annotated[Tensor, Constraint(dtypes=("int32",), ranks=(2,))],
    rate: Annotated[float, Constraint(minimum=0, maximum=1)],
    window: Annotated[tuple[int, ...], Constraint(handler="to_pair")],
) -> Tensor: ...


@my.operator(name="accumulate", inplace="total", dtype_groups=[("total", "step")])
def renamed(total: FloatTensor, step: TensorOrNumber) -> Tensor: ...


@my.operator(view="x", differentiable=False)
def alias(x: Tensor) -> Tensor: ...
