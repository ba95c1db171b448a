"""Kernels of loss functions."""

from math import inf, prod, sqrt
from typing import Any

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS, kernel
from opdialect.libraries.ms.kernels.accumulation import wide_mean
from opdialect.libraries.ms.kernels.arrays import FLOAT64, Array, constant, to_wide, widen
from opdialect.libraries.ms.kernels.elementwise import ONE, ZERO, chosen, clamped, masked
from opdialect.libraries.ms.kernels.numbers import ready_to_scale
from opdialect.libraries.ms.layers.losses_constants import CERTAIN, LEAST_LOG, VARIANCE_IF_CERTAIN
from opdialect.libraries.ms.pointwise.activation_kernels import sigmoid
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.sums import wide_sum


def _floats(array: Array) -> Array:
    """At least a vector, since NumPy 1 lets Python floats widen a 0-d array."""
    return widen(array) if array.ndim else widen(array).reshape(1)


def _typed(values: Array, first: Array, second: Array) -> Array:
    """Undoes `_floats` for the elementwise result of two tensors."""
    values = values.astype(first.dtype, copy=False)
    return values if first.ndim or second.ndim else values.reshape(())


def _ready_to_reduce(array: Array, reduction: str) -> Array:
    """In float64 for a sum or a mean, which may fit in float32 when its terms do not."""
    return array if reduction.lower() == "none" else to_wide(array)


def _errors(input: Array, target: Array, reduction: str) -> Array:
    return _ready_to_reduce(_floats(input), reduction) - _floats(target)


def _reduce(losses: Array, reduction: str, input: Array, target: Array) -> Any:
    reduction = reduction.lower()
    if reduction == "none":
        return _typed(losses, input, target)
    if reduction == "sum":
        return np.array(wide_sum(losses), input.dtype)
    return np.array(wide_mean(losses, None, False) if losses.size else np.nan, input.dtype)


def _unreduce(slopes: Array, dout: Array, reduction: str, input: Array, target: Array) -> Array:
    """Scales `slopes`, which it may overwrite, by the gradient of each element's loss."""
    if reduction.lower() == "mean":
        share = float(dout) / (slopes.size or 1)
        slopes = ready_to_scale(slopes, share)
        slopes *= share
    else:
        slopes *= widen(dout)
    return _typed(slopes, input, target)


def _weighted(values: Array, weight: Array | None) -> Array:
    """In float64 if weighted, since a mean may bring an overflowing product back into range."""
    return values if weight is None else to_wide(values) * widen(weight)


@kernel
def l1_loss_ext(input: Array, target: Array, reduction: str) -> Array:
    errors = _errors(input, target, reduction)
    return _reduce(np.abs(errors, errors), reduction, input, target)


@kernel
def l1_loss_backward_ext(dout: Array, input: Array, target: Array, reduction: str) -> Array:
    return _unreduce(np.sign(_floats(input) - _floats(target)), dout, reduction, input, target)


@kernel
def mse_loss_ext(input: Array, target: Array, reduction: str) -> Array:
    errors = _errors(input, target, reduction)
    if input.dtype == FLOAT64 and reduction.lower() == "mean" and np.vdot(errors, errors) == inf:
        # Nothing is wider, so each square has to be divided before it is formed.
        errors /= sqrt(errors.size)
        reduction = "sum"
    return _reduce(np.square(errors, errors), reduction, input, target)


@kernel
def mse_loss_grad_ext(dout: Array, x: Array, target: Array, reduction: str) -> Array:
    errors = _floats(x) - _floats(target)
    return _unreduce(np.add(errors, errors, errors), dout, reduction, x, target)


@kernel
def smooth_l1_loss(prediction: Array, target: Array, beta: float, reduction: str) -> Array:
    losses = ready_to_scale(_errors(prediction, target, reduction), beta)
    np.abs(losses, losses)
    if beta:
        quadratic = clamped(losses, None, constant(beta, losses.dtype))
        losses -= quadratic
        quadratic *= quadratic / beta
        quadratic *= 0.5
        losses += quadratic
    return _reduce(losses, reduction, prediction, target)


@kernel
def smooth_l1_loss_grad(
    prediction: Array, target: Array, dout: Array, beta: float, reduction: str
) -> Array:
    errors = ready_to_scale(_floats(prediction) - _floats(target), beta)
    slopes = errors.clip(-beta, beta) / beta if beta else np.sign(errors)
    return _unreduce(slopes, dout, reduction, prediction, target)


@kernel
def binary_cross_entropy(
    input: Array, target: Array, weight: Array | None, reduction: str
) -> Array:
    chance, truth = _floats(input), _floats(target)
    if chance.size and (chance.min() < 0 or chance.max() > 1):
        raise OperatorError("'input' must hold probabilities, from 0 to 1")
    with np.errstate(divide="ignore"):
        yes, no = np.maximum(np.log(chance), LEAST_LOG), np.maximum(np.log1p(-chance), LEAST_LOG)
    no *= truth - 1
    yes *= truth
    no -= yes
    return _reduce(_weighted(no, weight), reduction, input, target)


@kernel
def binary_cross_entropy_grad(
    input: Array, target: Array, dout: Array, weight: Array | None, reduction: str
) -> Array:
    chance = to_wide(_floats(input))
    variance = chance * (1 - chance)
    variance[variance < CERTAIN] = VARIANCE_IF_CERTAIN
    slopes = chance - _floats(target)
    slopes /= variance
    return _unreduce(_weighted(slopes, weight), dout, reduction, input, target)


def _class_shares(target: Array, positive: Array | None) -> tuple[Array, Array]:
    """The factors of `-log(sigmoid(input))` and of `-log(sigmoid(-input))` in the loss."""
    truth = _floats(target)
    return truth if positive is None else truth * widen(positive), ONE - truth


@kernel
def binary_cross_entropy_with_logits(
    input: Array, target: Array, weight: Array | None, positive: Array | None, reduction: str
) -> Array:
    logits = _floats(input)
    yes, no = _class_shares(target, positive)
    size = np.abs(logits)
    losses = np.log1p(np.exp(-size))
    losses *= yes + no
    # The class that the logit speaks against also pays its size. A share of zero pays nothing,
    # even for an infinite logit.
    against = chosen(logits < ZERO, yes, no)
    losses += against * masked(size, against != ZERO)
    return _reduce(_weighted(losses, weight), reduction, input, target)


@kernel
def binary_cross_entropy_with_logits_backward(
    dout: Array,
    input: Array,
    target: Array,
    weight: Array | None,
    positive: Array | None,
    reduction: str,
) -> Array:
    logits = _floats(input)
    yes, no = _class_shares(target, positive)
    slopes = no * sigmoid(logits)
    slopes -= yes * sigmoid(-logits)
    return _unreduce(_weighted(slopes, weight), dout, reduction, input, target)


def _labelled(
    scores: Array, labels: Array, weight: Array, ignore_index: int
) -> tuple[Array, Array, Array]:
    """For the labels that count: where each is in `labels` and in `scores`, and its weight.

    The weights are float64, so that no product with them overflows before a mean divides it.
    """
    flat = labels.astype(np.intp, copy=False).ravel()
    (counted,) = (flat != ignore_index).nonzero()
    classes, count, pixels = flat[counted], len(weight), prod(scores.shape[2:])
    if np.count_nonzero(classes.view(np.uintp) >= count):
        stray = classes[(classes < 0) | (classes >= count)][0]
        raise OperatorError(
            f"the label {stray} is neither 'ignore_index' nor below {count} classes"
        )
    if pixels == 1:
        places = counted * count + classes
    else:
        places = (counted // pixels * (count - 1) + classes) * pixels + counted
    return counted, places, weight[classes].astype(FLOAT64)


@kernel
def nllloss(
    scores: Array, labels: Array, weight: Array, reduction: str, ignore_index: int
) -> tuple[Array, Array]:
    counted, places, weights = _labelled(scores, labels, weight, ignore_index)
    gains, total = weights * widen(scores.take(places)), float(wide_sum(weights))
    reduction = reduction.lower()
    if reduction == "none":
        loss = np.zeros(labels.shape, scores.dtype)
        loss.ravel()[counted] = -gains
    else:
        loss = -float(wide_sum(gains))
        if reduction == "mean":
            loss = loss / total if total else np.nan
    # A total beyond float16 is no cause for a warning: neither loss nor gradient depends on it.
    with np.errstate(over="ignore"):
        total_weight = np.array(total, scores.dtype)
    return np.asarray(loss, scores.dtype), total_weight


KERNELS["nllloss_2d"] = nllloss


@kernel
def nllloss_grad(
    scores: Array,
    dout: Array,
    labels: Array,
    weight: Array,
    total: Array,
    reduction: str,
    ignore_index: int,
) -> Array:
    counted, places, slopes = _labelled(scores, labels, weight, ignore_index)
    slopes *= -widen(dout.take(counted) if dout.ndim else dout)
    if reduction.lower() == "mean":
        slopes /= widen(total)
    dscores = np.zeros(scores.shape, scores.dtype)
    dscores.ravel()[places] = slopes
    return dscores


@kernel
def nllloss_2d_grad(
    dout: Array,
    scores: Array,
    labels: Array,
    weight: Array,
    reduction: str,
    ignore_index: int,
    total: Array,
) -> Array:
    return nllloss_grad(scores, dout, labels, weight, total, reduction, ignore_index)
