"""Loss functions. `reduction` keeps each element's loss, or gives their mean or their sum."""

from typing import Annotated, Any, Literal, TypeAlias

from opdialect.api import Constraint, FloatTensor, Tensor, broadcast
from opdialect.libraries.ms.base import (
    PRIM_INIT,
    Floats1,
    Floats4,
    InitInt,
    InitMagnitude,
    Value,
    ms,
    op,
)
from opdialect.libraries.ms.gradients import in_float64, is_half, times_slope, widened
from opdialect.libraries.ms.layers.losses_constants import LEAST_LOG
from opdialect.libraries.ms.rules import (
    like,
    require_broadcasts_to,
    require_dtype,
    require_shape,
    require_type,
)

Reduction: TypeAlias = Literal["none", "mean", "sum", "NONE", "MEAN", "SUM"]
InitReduction: TypeAlias = Annotated[Reduction, PRIM_INIT]
Scores: TypeAlias = Annotated[FloatTensor, Constraint(ranks=(2,))]
Labels: TypeAlias = Annotated[Tensor, Constraint(dtypes=("int32", "int64", "uint8"))]

EACH = ("none", "NONE")
MEAN = ("mean", "MEAN")


def reduced(losses: Tensor, reduction: str) -> Tensor:
    return Tensor(losses.shape if reduction in EACH else (), losses.dtype)


def unreduced(dout: Tensor, losses: Tensor, reduction: str, name: str) -> Tensor:
    require_type(dout, reduced(losses, reduction).shape, losses.dtype, name)
    return losses


def each_gradient(dout: Value, input: Value, reduction: str) -> Value:
    """The gradient of each element's loss, from that of their reduction."""
    return widened(dout) / input.size if reduction in MEAN else widened(dout)


def differences(input: Tensor, target: Tensor) -> Tensor:
    require_dtype(target, input.dtype, "target")
    return Tensor(broadcast(input.shape, target.shape), input.dtype)


def paired(
    input: Tensor, target: Tensor, weight: Tensor | None = None, positive: Tensor | None = None
) -> Tensor:
    require_type(target, input.shape, input.dtype, "target")
    for factor, name in ((weight, "weight"), (positive, "posWeight")):
        require_broadcasts_to(factor, input.shape, name)
        require_dtype(factor, input.dtype, name)
    return like(input)


@ms.operator(results="outputs")
def l1_loss_ext(input: FloatTensor, target: FloatTensor, reduction: Reduction = "mean") -> Tensor:
    """The absolute differences of two tensors, broadcast together."""
    return reduced(differences(input, target), reduction)


@l1_loss_ext.gradient
def _(input: Value, target: Value, reduction: str, dout: Value) -> tuple[Value, Value]:
    # Wide, since shares that are too small for half precision may add up along a broadcast.
    dinput = op.l1_loss_backward_ext(widened(dout), widened(input), widened(target), reduction)
    return dinput, -dinput


@ms.operator(has_function=False, differentiable=False, results="out")
def l1_loss_backward_ext(
    grad_output: FloatTensor, input: FloatTensor, target: FloatTensor, reduction: Reduction = "mean"
) -> Tensor:
    """The gradient of `l1_loss_ext` for `input` as broadcast."""
    return unreduced(grad_output, differences(input, target), reduction, "grad_output")


@ms.operator(class_name="MSELossExt", results="loss")
def mse_loss_ext(input: FloatTensor, target: FloatTensor, reduction: Reduction = "mean") -> Tensor:
    """The squared differences of two tensors, broadcast together."""
    return reduced(differences(input, target), reduction)


@mse_loss_ext.gradient
def _(input: Value, target: Value, reduction: str, dout: Value) -> tuple[Value, Value]:
    dinput = op.mse_loss_grad_ext(widened(dout), widened(input), widened(target), reduction)
    return dinput, -dinput


@ms.operator(class_name="MSELossGradExt", has_function=False, differentiable=False, results="dx")
def mse_loss_grad_ext(
    dout: FloatTensor, x: FloatTensor, target: FloatTensor, reduction: Reduction = "mean"
) -> Tensor:
    """The gradient of `mse_loss_ext` for `x` as broadcast."""
    return unreduced(dout, differences(x, target), reduction, "dout")


@ms.operator(has_function=False)
def smooth_l1_loss(
    prediction: FloatTensor,
    target: FloatTensor,
    beta: InitMagnitude = 1.0,
    reduction: InitReduction = "none",
) -> Tensor:
    """A loss that is quadratic in differences below `beta`, and linear in those above."""
    return reduced(paired(prediction, target), reduction)


@smooth_l1_loss.gradient
def _(prediction: Value, target: Value, beta: float, reduction: str, dout: Value) -> Value:
    dprediction = op.smooth_l1_loss_grad(prediction, target, dout, beta, reduction)
    return dprediction, -dprediction


@ms.operator(has_function=False, differentiable=False)
def smooth_l1_loss_grad(
    prediction: FloatTensor,
    target: FloatTensor,
    dout: FloatTensor,
    beta: InitMagnitude = 1.0,
    reduction: InitReduction = "none",
) -> Tensor:
    """The gradient of `smooth_l1_loss` for `prediction`."""
    return unreduced(dout, paired(prediction, target), reduction, "dout")


@ms.operator(has_function=False, results="out")
def binary_cross_entropy(
    input: FloatTensor,
    target: FloatTensor,
    weight: FloatTensor | None = None,
    reduction: InitReduction = "mean",
) -> Tensor:
    """The cross entropy of probabilities against `target`. No logarithm counts below -100."""
    return reduced(paired(input, target, weight), reduction)


@binary_cross_entropy.gradient
def _(input: Value, target: Value, weight: Value, reduction: str, dout: Value) -> Value:
    dinput = op.binary_cross_entropy_grad(input, target, dout, weight, reduction)
    each = each_gradient(dout, input, reduction)
    chance, truth = widened(input), widened(target)
    yes, no = [op.clamp_scalar(log, LEAST_LOG) for log in (op.log(chance), op.log1p(-chance))]
    if weight is None:
        return dinput, each * (no - yes), None
    return dinput, each * weight * (no - yes), each * ((truth - 1) * no - truth * yes)


@ms.operator(has_function=False, differentiable=False, results="out")
def binary_cross_entropy_grad(
    input: FloatTensor,
    target: FloatTensor,
    grad_output: FloatTensor,
    weight: FloatTensor | None = None,
    reduction: InitReduction = "mean",
) -> Tensor:
    """The gradient of `binary_cross_entropy` for `input`."""
    return unreduced(grad_output, paired(input, target, weight), reduction, "grad_output")


@ms.operator(class_name="BCEWithLogitsLoss", has_function=False, results="out")
def binary_cross_entropy_with_logits(
    input: FloatTensor,
    target: FloatTensor,
    weight: FloatTensor | None = None,
    posWeight: FloatTensor | None = None,
    reduction: InitReduction = "mean",
) -> Tensor:
    """The cross entropy of `sigmoid(input)` against `target`. `posWeight` scales positives."""
    return reduced(paired(input, target, weight, posWeight), reduction)


@binary_cross_entropy_with_logits.gradient
def _(
    input: Value, target: Value, weight: Value, posWeight: Value, reduction: str, dout: Value
) -> Value:
    call = (input, target, weight, posWeight, reduction)
    each = each_gradient(dout, input, reduction)
    weighted = each if weight is None else each * weight
    logits, truth = widened(input), widened(target)
    yes, no = op.logsigmoid(logits)[0], op.logsigmoid(-logits)[0]
    weighted_yes = yes if posWeight is None else times_slope(posWeight, yes)
    # Without `posWeight`, the difference of the two logarithms is the logit itself.
    slope = -logits if posWeight is None else no - weighted_yes
    likelihood = times_slope(truth, weighted_yes) + times_slope(1 - truth, no)
    return (
        op.binary_cross_entropy_with_logits_backward(dout, *call),
        times_slope(weighted, slope),
        None if weight is None else -times_slope(each, likelihood),
        None if posWeight is None else -times_slope(weighted * truth, yes),
    )


@ms.operator(has_function=False, differentiable=False, results="out")
def binary_cross_entropy_with_logits_backward(
    grad_output: FloatTensor,
    input: FloatTensor,
    target: FloatTensor,
    weight: FloatTensor | None = None,
    posWeight: FloatTensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The gradient of `binary_cross_entropy_with_logits` for `input`."""
    losses = paired(input, target, weight, posWeight)
    return unreduced(grad_output, losses, reduction, "grad_output")


def labelled(scores: Tensor, labels: Tensor, weight: Tensor, name: str) -> Tensor:
    """The type of the losses: one for each label."""
    require_shape(labels, (scores.shape[0], *scores.shape[2:]), name)
    require_type(weight, (scores.shape[1],), scores.dtype, "weight")
    return Tensor(labels.shape, scores.dtype)


def _wide_total(
    operator: Any, scores: Value, labels: Value, weight: Value, options: Value, total: Value
) -> Value:
    """The total weight, computed anew in float32 if it is half precision, where it may not fit."""
    if is_half(total):
        return operator(widened(scores), labels, widened(weight), *options)[1]
    return total


def weight_gradient(
    operator: Any, scores: Value, labels: Value, weight: Value, options: Value, dout: Value
) -> Value:
    """The gradient of a negative log likelihood, and of its total weight, for the class weights."""
    if weight.size == 0:
        return op.zeros_like_ext(weight)
    reduction, ignore_index = options
    # In float64, since the scores cancel against their mean.
    scores, weight = in_float64(scores), in_float64(weight)
    loss, total = operator(scores, labels, weight, *options)
    labels = op.cast(labels, "int64")
    ignored = op.equal(labels, ignore_index)
    classes = op.masked_fill(labels, ignored, 0)
    picked = op.reshape(op.gather_d(scores, 1, op.expand_dims(classes, 1)), labels.shape)
    slopes = (picked + loss) / total if reduction in MEAN else picked
    shares = op.masked_fill(dout[1] - times_slope(dout[0], slopes), ignored, 0.0)
    flat = (labels.size,)
    zeros = op.zeros_like_ext(weight)
    return op.scatter_add_ext(zeros, 0, op.reshape(classes, flat), op.reshape(shares, flat))


@ms.operator(class_name="NLLLoss", has_function=False, results=("loss", "total_weight"))
def nllloss(
    logits: Scores,
    labels: Labels,
    weight: Floats1,
    reduction: InitReduction = "mean",
    ignore_index: InitInt = -100,
) -> tuple[Tensor, Tensor]:
    """Minus each label's score times its class's weight. The mean is over the total weight."""
    return reduced(labelled(logits, labels, weight, "labels"), reduction), Tensor((), logits.dtype)


@nllloss.gradient
def _(
    logits: Value,
    labels: Value,
    weight: Value,
    reduction: str,
    ignore_index: int,
    out: Value,
    dout: Value,
) -> Value:
    options = (reduction, ignore_index)
    total = _wide_total(op.nllloss, logits, labels, weight, options, out[1])
    dloss = widened(dout[0])
    dlogits = op.nllloss_grad(widened(logits), dloss, labels, widened(weight), total, *options)
    return dlogits, None, weight_gradient(op.nllloss, logits, labels, weight, options, dout)


@ms.operator(
    class_name="NLLLossGrad", has_function=False, differentiable=False, results="logits_grad"
)
def nllloss_grad(
    logits: Scores,
    loss_grad: FloatTensor,
    labels: Labels,
    weight: Floats1,
    total_weight: FloatTensor,
    reduction: InitReduction = "mean",
    ignore_index: InitInt = -100,
) -> Tensor:
    """The gradient of `nllloss` for `logits`."""
    unreduced(loss_grad, labelled(logits, labels, weight, "labels"), reduction, "loss_grad")
    require_type(total_weight, (), logits.dtype, "total_weight")
    return like(logits)


@ms.operator(class_name="NLLLoss2d", has_function=False, results=("loss", "total_weight"))
def nllloss_2d(
    input: Floats4,
    target: Labels,
    weight: Floats1,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> tuple[Tensor, Tensor]:
    """`nllloss` with a label for each pixel."""
    return reduced(labelled(input, target, weight, "target"), reduction), Tensor((), input.dtype)


@nllloss_2d.gradient
def _(
    input: Value,
    target: Value,
    weight: Value,
    reduction: str,
    ignore_index: int,
    out: Value,
    dout: Value,
) -> Value:
    options = (reduction, ignore_index)
    total = _wide_total(op.nllloss_2d, input, target, weight, options, out[1])
    dloss = widened(dout[0])
    dinput = op.nllloss_2d_grad(dloss, widened(input), target, widened(weight), *options, total)
    return dinput, None, weight_gradient(op.nllloss_2d, input, target, weight, options, dout)


@ms.operator(class_name="NLLLoss2dGrad", has_function=False, differentiable=False, results="out")
def nllloss_2d_grad(
    loss_grad: FloatTensor,
    input: Floats4,
    target: Labels,
    weight: Floats1,
    reduction: Reduction,
    ignore_index: int,
    total_weight: FloatTensor,
) -> Tensor:
    """The gradient of `nllloss_2d` for `input`."""
    unreduced(loss_grad, labelled(input, target, weight, "target"), reduction, "loss_grad")
    require_type(total_weight, (), input.dtype, "total_weight")
    return like(input)
