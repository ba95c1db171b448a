"""Steps of optimisers. They compute in float64."""

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.gradients import in_float64


@op.adamw.body
def _(
    var: Value,
    m: Value,
    v: Value,
    max_v: Value,
    gradient: Value,
    step: Value,
    lr: float,
    beta1: float,
    beta2: float,
    decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
) -> tuple[Value, Value, Value]:
    count = op.reshape(in_float64(step), ()) + 1
    slope = -in_float64(gradient) if maximize else in_float64(gradient)
    mean = in_float64(m) * beta1 + slope * (1 - beta1)
    old_square = in_float64(v) * beta2
    square = old_square + slope * (1 - beta2) * slope
    if gradient.dtype == "float64":
        # The step only needs the root, which is in range even where the square is not.
        sides = op.stack_ext((op.sqrt(old_square), slope * (1 - beta2) ** 0.5))
        root = op.select(old_square < 0, op.sqrt(square), op.norm(sides, 2.0, (0,)))
    else:
        root = op.sqrt(square)
    if amsgrad:
        root = op.maximum(root, op.sqrt(in_float64(max_v)))
        op.inplace_copy(max_v, op.maximum(max_v, square))
    spread = root / op.sqrt(1 - beta2**count) + eps
    weights = in_float64(var) * (1 - lr * decay) - mean / spread * (lr / (1 - beta1**count))
    return weights, mean, square
