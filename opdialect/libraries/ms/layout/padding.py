"""Padding. `padding` holds a pair of amounts for each dimension, starting from the last."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Number, Tensor, require
from opdialect.libraries.ms.base import Sizes, Value, ms, op
from opdialect.libraries.ms.rules import like, require_filled, require_type
from opdialect.model.dtypes import COMPLEXES, FLOATS

Amounts: TypeAlias = Annotated[Sizes, Constraint(casts=("list[int]", "tensor"))]


def padded_shape(input: Tensor, padding: Sizes, rank: int) -> Sizes:
    sizes = [
        input.shape[-1 - at] + padding[2 * at] + padding[2 * at + 1] for at in reversed(range(rank))
    ]
    for size in sizes:
        require(size >= 0, f"'padding' {padding} removes more than there is of shape {input.shape}")
    return (*input.shape[: input.ndim - rank], *sizes)


@ms.operator(class_name="ConstantPadND", has_function=False)
def constant_pad_nd(input: Tensor, padding: Amounts, value: Number = 0.0) -> Tensor:
    """Pads the last dimensions with `value`, a pair of amounts each. A negative amount crops."""
    rank = len(padding) // 2
    require(len(padding) % 2 == 0, f"'padding' must hold pairs, got {padding}")
    require(rank <= input.ndim, f"'padding' has {rank} pairs for {input.ndim} dimensions")
    return Tensor(padded_shape(input, padding, rank), input.dtype)


@constant_pad_nd.gradient
def _(padding: Sizes, dout: Value) -> Value:
    return op.constant_pad_nd(dout, [-amount for amount in padding], 0)


def define_edge_padding(kind: str, rank: int, how: str) -> None:
    """Defines an operator that pads with the tensor's own elements, and its gradient."""
    name, class_name = f"{kind}_pad_{rank}d", f"{kind.title()}Pad{rank}D"
    ranks = (rank + 1, rank + 2)
    ranked, inexact = Constraint(ranks=ranks), Constraint(ranks=ranks, dtypes=FLOATS + COMPLEXES)

    def checked_shape(input: Tensor, padding: Sizes) -> Sizes:
        require(len(padding) == 2 * rank, f"'padding' must have {2 * rank} values, got {padding}")
        require_filled(input, rank, "input")
        for at in range(rank if kind == "reflection" else 0):
            size = input.shape[-1 - at]
            require(
                max(padding[2 * at], padding[2 * at + 1]) < size,
                f"'padding' must be less than the size {size} that it reflects, got {padding}",
            )
        return padded_shape(input, padding, rank)

    @ms.operator(
        name=name,
        class_name=class_name,
        has_function=False,
        doc=f"Pads a {rank}-D image by {how}, with a pair of amounts from the last dimension on.",
    )
    def pad(input: Annotated[Tensor, ranked], padding: Amounts) -> Tensor:
        return Tensor(checked_shape(input, padding), input.dtype)

    @ms.operator(
        name=f"{name}_grad",
        class_name=f"{class_name}Grad",
        has_function=False,
        differentiable=False,
        doc=f"The gradient of `{name}`.",
    )
    def unpad(
        grad_output: Annotated[Tensor, inexact], input: Annotated[Tensor, inexact], padding: Amounts
    ) -> Tensor:
        require_type(grad_output, checked_shape(input, padding), input.dtype, "grad_output")
        return like(input)

    @pad.gradient
    def _(input: Value, padding: Sizes, dout: Value) -> Value:
        return unpad(dout, input, padding)


for _rank in (1, 2, 3):
    define_edge_padding("reflection", _rank, "mirroring it at its edges")
    define_edge_padding("replication", _rank, "repeating its edges")
