"""Kernels of loss functions."""

from math import prod
from typing import Any

import numpy as np

from opdialect.core.errors import OperatorError
from opdialect.runtime.kernels import KERNELS, kernel
from opdialect.runtime.kernels.common import Array, constant, widen
from opdialect.runtime.kernels.elementwise import ZERO, clamped, log1p_of_fraction

_LEAST_LOG = -100.0
_LEAST_VARIANCE = 1e-12


def _floats(array: Array) -> Array:
    """At least a vector, since NumPy 1 lets Python floats widen a 0-d array."""
    return widen(array) if array.ndim else widen(array).reshape(1)


def _typed(values: Array, first: Array, second: Array) -> Array:
    """Undoes `_floats` for the elementwise result of two tensors."""
    values = values.astype(first.dtype, copy=False)
    return values if first.ndim or second.ndim else values.reshape(())


def _reduce(losses: Array, reduction: str, input: Array, target: Array) -> Any:
    reduction = reduction.lower()
    if reduction == "none":
        return _typed(losses, input, target)
    total = float(np.add.reduce(losses, None))
    if reduction == "mean":
        total = total / losses.size if losses.size else np.nan
    return np.array(total, input.dtype)


def _unreduce(slopes: Array, dout: Array, reduction: str, input: Array, target: Array) -> Array:
    """Scales `slopes` in place by the gradient of each element's loss."""
    slopes *= float(dout) / (slopes.size or 1) if reduction.lower() == "mean" else widen(dout)
    return _typed(slopes, input, target)


def _weighted(values: Array, weight: Array | None) -> Array:
    if weight is not None:
        values *= widen(weight)
    return values


@kernel
def l1_loss_ext(input: Array, target: Array, reduction: str) -> Array:
    errors = _floats(input) - _floats(target)
    return _reduce(np.abs(errors, errors), reduction, input, target)


@kernel
def l1_loss_backward_ext(dout: Array, input: Array, target: Array, reduction: str) -> Array:
    return _unreduce(np.sign(_floats(input) - _floats(target)), dout, reduction, input, target)


@kernel
def mse_loss_ext(input: Array, target: Array, reduction: str) -> Array:
    errors = _floats(input) - _floats(target)
    return _reduce(np.square(errors, errors), reduction, input, target)


@kernel
def mse_loss_grad_ext(dout: Array, x: Array, target: Array, reduction: str) -> Array:
    errors = _floats(x) - _floats(target)
    return _unreduce(np.add(errors, errors, errors), dout, reduction, x, target)


@kernel
def smooth_l1_loss(prediction: Array, target: Array, beta: float, reduction: str) -> Array:
    losses = _floats(prediction) - _floats(target)
    np.abs(losses, losses)
    if beta:
        quadratic = clamped(losses, None, constant(beta, losses.dtype))
        losses -= quadratic
        quadratic *= quadratic
        quadratic *= 0.5 / beta
        losses += quadratic
    return _reduce(losses, reduction, prediction, target)


@kernel
def smooth_l1_loss_grad(
    prediction: Array, target: Array, dout: Array, beta: float, reduction: str
) -> Array:
    errors = _floats(prediction) - _floats(target)
    slopes = (errors / beta).clip(-1.0, 1.0) if beta else np.sign(errors)
    return _unreduce(slopes, dout, reduction, prediction, target)


@kernel
def binary_cross_entropy(
    input: Array, target: Array, weight: Array | None, reduction: str
) -> Array:
    chance, truth = _floats(input), _floats(target)
    if chance.size and (chance.min() < 0 or chance.max() > 1):
        raise OperatorError("'input' must hold probabilities, from 0 to 1")
    with np.errstate(divide="ignore"):
        yes, no = np.maximum(np.log(chance), _LEAST_LOG), np.maximum(np.log1p(-chance), _LEAST_LOG)
    no *= truth - 1
    yes *= truth
    no -= yes
    return _reduce(_weighted(no, weight), reduction, input, target)


@kernel
def binary_cross_entropy_grad(
    input: Array, target: Array, dout: Array, weight: Array | None, reduction: str
) -> Array:
    chance = _floats(input)
    slopes = chance - _floats(target)
    slopes /= np.maximum(chance * (1 - chance), _LEAST_VARIANCE)
    return _unreduce(_weighted(slopes, weight), dout, reduction, input, target)


def _emphasis(truth: Array, positive: Array | None) -> Array | None:
    """The factor of `-log(sigmoid(input))` in the loss, where it is not 1."""
    return None if positive is None else (_floats(positive) - 1) * truth + 1


@kernel
def binary_cross_entropy_with_logits(
    input: Array, target: Array, weight: Array | None, positive: Array | None, reduction: str
) -> Array:
    logits, truth = _floats(input), _floats(target)
    surprise = log1p_of_fraction(np.exp(-np.abs(logits)))
    surprise -= clamped(logits, None, ZERO)
    losses = _weighted(surprise, _emphasis(truth, positive))
    losses += (1 - truth) * logits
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
    truth = _floats(target)
    with np.errstate(over="ignore"):
        slopes = _weighted(-1 / (np.exp(_floats(input)) + 1), _emphasis(truth, positive))
    slopes += 1 - truth
    return _unreduce(_weighted(slopes, weight), dout, reduction, input, target)


def _labelled(
    scores: Array, labels: Array, weight: Array, ignore_index: int
) -> tuple[Array, Array, Array]:
    """For the labels that count: where each is in `labels` and in `scores`, and its weight."""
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
    return counted, places, widen(weight)[classes]


@kernel
def nllloss(
    scores: Array, labels: Array, weight: Array, reduction: str, ignore_index: int
) -> tuple[Array, Array]:
    counted, places, weights = _labelled(scores, labels, weight, ignore_index)
    gains, total = weights * widen(scores.take(places)), float(np.add.reduce(weights))
    reduction = reduction.lower()
    if reduction == "none":
        loss = np.zeros(labels.shape, scores.dtype)
        loss.ravel()[counted] = -gains
    else:
        loss = -float(np.add.reduce(gains))
        if reduction == "mean":
            loss = loss / total if total else np.nan
    return np.asarray(loss, scores.dtype), np.array(total, scores.dtype)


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
