"""Ascend's tests for gradients that faulty hardware has corrupted without any error."""

from typing import Annotated, Any, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import BACKWARD, ms
from opdialect.libraries.ms.rules import require_shape

_Counter: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int64",))]
_Four: TypeAlias = tuple[Tensor, Tensor, Tensor, Tensor]

# Beside its writes, a check may log a fault or stop the run.
_CHECK: dict[str, Any] = {"labels": {"side_effect_hidden": True}, **BACKWARD}


def _require_single(tensors: tuple[tuple[Tensor, str], ...]) -> None:
    for tensor, name in tensors:
        require(tensor.size == 1, f"'{name}' must have one element, got shape {tensor.shape}")


@ms.operator(
    results=("input_grad", "sfda", "step", "result"),
    inplace=("input_grad", "sfda", "step"),
    **_CHECK,
)
def silent_check_v2(
    val: FloatTensor,
    input_grad: FloatTensor,
    sfda: FloatTensor,
    step: _Counter,
    c_min_steps: int = 7,
    c_thresh_l1: float = 1000000.0,
    c_coeff_l1: float = 100000.0,
    c_thresh_l2: float = 10000.0,
    c_coeff_l2: float = 5000.0,
    npu_asd_detect: int = 1,
) -> _Four:
    """Judges `val`, a statistic of `input_grad`, by three numbers in `sfda` from earlier steps."""
    _require_single(((val, "val"), (step, "step")))
    require_shape(sfda, (3,), "sfda")
    return input_grad, sfda, step, Tensor((), "int32")


@ms.operator(
    results=("avg", "input_grad", "step", "result"),
    inplace=("avg", "input_grad", "step"),
    **_CHECK,
)
def silent_check_v3(
    val: FloatTensor,
    max: FloatTensor,
    avg: FloatTensor,
    input_grad: FloatTensor,
    step: _Counter,
    c_thresh_l1: float = 1000000.0,
    c_thresh_l2: float = 10000.0,
    beta1: float = 0.0,
    npu_asd_detect: int = 1,
) -> _Four:
    """Judges `val`, a statistic of `input_grad`, by the moving average `avg` of earlier steps."""
    _require_single(((val, "val"), (max, "max"), (avg, "avg"), (step, "step")))
    return avg, input_grad, step, Tensor((1,), "int32")
