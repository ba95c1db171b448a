"""Steps of optimisers, which update parameters and their state in place."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, require
from opdialect.libraries.ms.base import Real, ms
from opdialect.libraries.ms.rules import require_shape

_Rate: TypeAlias = Annotated[float, Constraint(minimum=0, casts=("tensor",))]
_Beta: TypeAlias = Annotated[_Rate, Constraint(maximum=1)]


@ms.operator(
    class_name="AdamW",
    dtype_groups=[
        ("m", "v", "max_v"),
        ("lr", "beta1", "beta2", "eps", "decay"),
        ("var", "gradient"),
    ],
    results=("var", "m", "v"),
    inplace=("var", "m", "v"),
    writes=("max_v",),
    has_function=False,
    differentiable=False,
)
def adamw(
    var: FloatTensor,
    m: FloatTensor,
    v: FloatTensor,
    max_v: FloatTensor,
    gradient: FloatTensor,
    step: Real,
    lr: _Rate,
    beta1: _Beta,
    beta2: _Beta,
    decay: _Rate,
    eps: _Rate,
    amsgrad: bool = False,
    maximize: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """One step of Adam with decoupled weight decay.

    `step` counts the steps already taken. `max_v` is read and written only with `amsgrad`.
    """
    for state, name in ((m, "m"), (v, "v"), (max_v, "max_v"), (gradient, "gradient")):
        require_shape(state, var.shape, name)
    require(step.size == 1, f"'step' must have one element, got shape {step.shape}")
    require(beta1 < 1 and beta2 < 1, "'beta1' and 'beta2' must be below 1")
    return var, m, v
