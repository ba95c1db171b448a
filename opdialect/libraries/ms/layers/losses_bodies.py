"""Loss functions and their backward operators.

They compute in float64 wherever a sum or a mean may fit the dtype when its terms do not.
"""

import math

from opdialect.libraries.ms.base import Value, op
from opdialect.libraries.ms.bodies import along, as_dtype, positions, rounded_like, zero_where
from opdialect.libraries.ms.gradients import in_float64
from opdialect.libraries.ms.layers.losses import EACH, MEAN
from opdialect.libraries.ms.layers.losses_constants import CERTAIN, LEAST_LOG, VARIANCE_IF_CERTAIN


def _errors(input: Value, target: Value) -> Value:
    return in_float64(input) - target


def _reduced(losses: Value, reduction: str, model: Value) -> Value:
    if reduction in EACH:
        return rounded_like(losses, model)
    if reduction in MEAN:
        return op.mean_ext(losses, None, False, model.dtype)
    return op.sum_ext(losses, None, False, model.dtype)


def _unreduced(slopes: Value, dout: Value, reduction: str) -> Value:
    """`slopes` times the gradient of each element's loss."""
    share = in_float64(dout) / max(slopes.size, 1) if reduction in MEAN else dout
    return rounded_like(slopes * share, dout)


def _weighted(values: Value, weight: Value) -> Value:
    return values if weight is None else values * weight


@op.l1_loss_ext.body
def _(input: Value, target: Value, reduction: str) -> Value:
    return _reduced(op.abs(_errors(input, target)), reduction, input)


@op.l1_loss_backward_ext.body
def _(grad_output: Value, input: Value, target: Value, reduction: str) -> Value:
    return _unreduced(op.sign(_errors(input, target)), grad_output, reduction)


@op.mse_loss_ext.body
def _(input: Value, target: Value, reduction: str) -> Value:
    errors = _errors(input, target)
    if input.dtype == "float64" and reduction in MEAN:
        # Nothing is wider, so each square is divided before it is formed. No errors give NaN.
        count = errors.size
        return op.sum_ext(errors / max(count, 1) * errors) / min(count, 1)
    return _reduced(errors * errors, reduction, input)


@op.mse_loss_grad_ext.body
def _(dout: Value, x: Value, target: Value, reduction: str) -> Value:
    return _unreduced(_errors(x, target) * 2, dout, reduction)


@op.smooth_l1_loss.body
def _(prediction: Value, target: Value, beta: float, reduction: str) -> Value:
    losses = op.abs(_errors(prediction, target))
    if beta != 0:
        quadratic = op.clamp_scalar(losses, None, beta)
        losses = (losses - quadratic) + quadratic / beta * quadratic * 0.5
    return _reduced(losses, reduction, prediction)


@op.smooth_l1_loss_grad.body
def _(prediction: Value, target: Value, dout: Value, beta: float, reduction: str) -> Value:
    errors = _errors(prediction, target)
    slopes = op.sign(errors) if beta == 0 else op.clamp_scalar(errors, -beta, beta) / beta
    return _unreduced(slopes, dout, reduction)


@op.binary_cross_entropy.body
def _(input: Value, target: Value, weight: Value, reduction: str) -> Value:
    chance, truth = in_float64(input), in_float64(target)
    yes, no = [op.clamp_scalar(log, LEAST_LOG) for log in (op.log(chance), op.log1p(-chance))]
    return _reduced(_weighted(no * (truth - 1) - yes * truth, weight), reduction, input)


@op.binary_cross_entropy_grad.body
def _(input: Value, target: Value, grad_output: Value, weight: Value, reduction: str) -> Value:
    chance = in_float64(input)
    variance = chance * (1 - chance)
    slopes = (chance - target) / op.select(variance < CERTAIN, VARIANCE_IF_CERTAIN, variance)
    return _unreduced(_weighted(slopes, weight), grad_output, reduction)


def _class_shares(target: Value, positive: Value) -> tuple[Value, Value]:
    """The factors of `-log(sigmoid(input))` and of `-log(sigmoid(-input))` in the loss."""
    truth = in_float64(target)
    return _weighted(truth, positive), 1 - truth


def _surprise(share: Value, logits: Value) -> Value:
    """`-share * log(sigmoid(logits))`. A share of zero pays nothing, even for an infinite logit."""
    logarithm = op.logsigmoid(logits)[0]
    return -share * zero_where((share == 0) & op.isinf(logarithm), logarithm)


@op.binary_cross_entropy_with_logits.body
def _(input: Value, target: Value, weight: Value, posWeight: Value, reduction: str) -> Value:
    logits = in_float64(input)
    yes, no = _class_shares(target, posWeight)
    losses = _surprise(yes, logits) + _surprise(no, -logits)
    return _reduced(_weighted(losses, weight), reduction, input)


@op.binary_cross_entropy_with_logits_backward.body
def _(
    grad_output: Value, input: Value, target: Value, weight: Value, posWeight: Value, reduction: str
) -> Value:
    logits = in_float64(input)
    yes, no = _class_shares(target, posWeight)
    slopes = no * op.sigmoid(logits) - yes * op.sigmoid(-logits)
    return _unreduced(_weighted(slopes, weight), grad_output, reduction)


def _labelled(labels: Value, weight: Value, ignore_index: int) -> tuple[Value, Value, Value]:
    """Which labels are ignored, and the class and the float64 weight of each of the others."""
    labels = as_dtype(labels, "int64")
    is_ignored = labels == ignore_index
    # An ignored label reads a weight of 0 past the last class. A negative one is sent out of
    # bounds, since a gather would count it from the end.
    count = weight.size
    places = op.select(
        is_ignored, count, op.select((labels < 0) | (labels == count), count + 1, labels)
    )
    weights = op.constant_pad_nd(in_float64(weight), (0, 1))[places]
    return is_ignored, zero_where(is_ignored, labels), weights


def _likelihood_loss(
    scores: Value, labels: Value, weight: Value, reduction: str, ignore_index: int
) -> tuple[Value, Value]:
    is_ignored, classes, weights = _labelled(labels, weight, ignore_index)
    if weight.size == 0:
        picked = op.zeros(labels.shape, scores.dtype)
    else:
        picked = op.reshape(op.gather_d(scores, 1, op.expand_dims(classes, 1)), labels.shape)
    losses, total = zero_where(is_ignored, -weights * picked), op.sum_ext(weights)
    if reduction not in EACH:
        losses = op.sum_ext(losses)
    if reduction in MEAN:
        losses = op.select(total == 0, math.nan, losses / total)
    return rounded_like(losses, scores), rounded_like(total, scores)


def _likelihood_gradient(
    scores: Value, dout: Value, labels: Value, weight: Value, total: Value, options: Value
) -> Value:
    reduction, ignore_index = options
    is_ignored, classes, weights = _labelled(labels, weight, ignore_index)
    slopes = -weights * dout
    if reduction in MEAN:
        slopes = slopes / total
    slopes = rounded_like(zero_where(is_ignored, slopes), scores)
    is_labelled = op.expand_dims(classes, 1) == along(positions(weight.size), 1, scores.ndim)
    return op.select(is_labelled, op.expand_dims(slopes, 1), 0)


@op.nllloss.body
def _(logits: Value, labels: Value, weight: Value, reduction: str, ignore_index: int) -> Value:
    return _likelihood_loss(logits, labels, weight, reduction, ignore_index)


@op.nllloss_2d.body
def _(input: Value, target: Value, weight: Value, reduction: str, ignore_index: int) -> Value:
    return _likelihood_loss(input, target, weight, reduction, ignore_index)


@op.nllloss_grad.body
def _(
    logits: Value,
    loss_grad: Value,
    labels: Value,
    weight: Value,
    total_weight: Value,
    reduction: str,
    ignore_index: int,
) -> Value:
    options = reduction, ignore_index
    return _likelihood_gradient(logits, loss_grad, labels, weight, total_weight, options)


@op.nllloss_2d_grad.body
def _(
    loss_grad: Value,
    input: Value,
    target: Value,
    weight: Value,
    reduction: str,
    ignore_index: int,
    total_weight: Value,
) -> Value:
    options = reduction, ignore_index
    return _likelihood_gradient(input, loss_grad, target, weight, total_weight, options)
