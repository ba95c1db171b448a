"""Matrix products that are fused with a collective. Unlike one, they return no handle."""

from typing import Annotated, Any, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import INTERNAL, Floats1, Floats3, Natural, Positive, ms
from opdialect.libraries.ms.distributed.groups import gathered, scattered
from opdialect.libraries.ms.rules import like, require_dtype, require_shape, require_type
from opdialect.model.dtypes import FLOATS

_Matrix: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(2,))]
_Rows: TypeAlias = Annotated[Tensor, Constraint(dtypes=FLOATS, ranks=(2, 3))]
_Sum: TypeAlias = Literal["sum"]

# The other processes wait for the call, so it must stay even if nothing uses its results.
_FUSED: dict[str, Any] = {"labels": {"side_effect_hidden": True}, **INTERNAL}


def _oriented(matrix: Tensor, is_transposed: bool) -> Tensor:
    return Tensor(matrix.shape[::-1] if is_transposed else matrix.shape, matrix.dtype)


def _product(left: Tensor, x2: Tensor) -> Tensor:
    require_dtype(x2, left.dtype, "x2")
    require(
        left.shape[-1] == x2.shape[0],
        f"the inner sizes must be equal, got {left.shape[-1]} and {x2.shape[0]} of 'x2'",
    )
    return Tensor((*left.shape[:-1], x2.shape[1]), left.dtype)


def _require_no_bias(bias: Tensor | None) -> None:
    require(bias is None, "'bias' must be None, since MindSpore supports no other")


@ms.operator(results=("output", "gather_out"), **_FUSED)
def all_gather_matmul(
    input: _Matrix,
    x2: _Matrix,
    group: str,
    world_size: Positive,
    bias: FloatTensor | None = None,
    gather_index: int = 0,
    gather_output: bool = True,
    comm_turn: Natural = 0,
    trans_input: bool = False,
    trans_x2: bool = False,
) -> tuple[Tensor, Tensor]:
    """The rows of all processes' inputs times `x2`. `gather_out` has those rows, or is empty."""
    _require_no_bias(bias)
    require(gather_index == 0, "'gather_index' must be 0, since MindSpore gathers only 'input'")
    rows = gathered(_oriented(input, trans_input), world_size)
    product = _product(rows, _oriented(x2, trans_x2))
    return product, rows if gather_output else Tensor((0,), input.dtype)


@ms.operator(**_FUSED)
def matmul_reduce_scatter(
    input: _Matrix,
    x2: _Matrix,
    group: str,
    world_size: Positive,
    reduce_op: _Sum = "sum",
    bias: FloatTensor | None = None,
    comm_turn: Natural = 0,
    trans_input: bool = False,
    trans_x2: bool = False,
) -> Tensor:
    """This process's share of the rows of `input @ x2`, summed over all processes."""
    _require_no_bias(bias)
    return scattered(_product(_oriented(input, trans_input), _oriented(x2, trans_x2)), world_size)


@ms.operator(class_name="MatmulAllReduceAddRmsNorm", results=("y", "norm_out"), **_FUSED)
def matmul_allreduce_add_rmsnorm(
    x1: _Rows,
    x2: _Matrix,
    bias: Floats1,
    residual: Floats3,
    gamma: Floats1,
    epsilon: float,
    group: str,
    reduce_op: _Sum = "sum",
    comm_turn: Natural = 0,
    stream_mode: int = 1,
) -> tuple[Tensor, Tensor]:
    """`x1 @ x2 + bias` summed over all processes, plus `residual`; and the `rms_norm` of that."""
    product = _product(x1, x2)
    columns = x2.shape[1]
    require_shape(bias, (columns,), "bias")
    require_shape(gamma, (columns,), "gamma")
    require_type(residual, (*residual.shape[:2], columns), x1.dtype, "residual")
    require(
        residual.size == product.size,
        f"'residual' must have the rows of the product {product.shape}, got {residual.shape}",
    )
    return like(residual), like(residual)
