"""Losses for classification. The classes are along axis 1."""

from typing import Literal, TypeAlias

from opdialect.api import require
from opdialect.libraries.ms.bodies import flat, rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_shape, without
from opdialect.libraries.onnx.base import Value, body, ms
from opdialect.model.dtypes import INT64_MIN

Reduction: TypeAlias = Literal["none", "sum", "mean"]


@body("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    input: Value,
    target: Value,
    weight: Value | None,
    ignore_index: int | None,
    reduction: Reduction,
) -> Value:
    _require_classes(input, target, weight, ("input", "target", "weight"))
    return _loss(input, target, weight, ignore_index, reduction)


@body("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Value,
    labels: Value,
    weights: Value | None,
    ignore_index: int | None,
    reduction: Reduction,
) -> tuple[Value, Value]:
    _require_classes(scores, labels, weights, ("scores", "labels", "weights"))
    log_prob = ms.log_softmax(widened(scores), 1)
    loss = _loss(log_prob, labels, weights, ignore_index, reduction)
    return rounded_like(loss, scores), rounded_like(log_prob, scores)


def _require_classes(
    scores: Value, labels: Value, weights: Value | None, names: tuple[str, str, str]
) -> None:
    require(scores.ndim >= 2, f"'{names[0]}' must have at least 2 dimensions: {scores.shape}")
    require_shape(labels, without(scores.shape, 1), names[1])
    require_shape(weights, (scores.shape[1],), names[2])


def _loss(
    log_prob: Value, labels: Value, weights: Value | None, ignore_index: int | None, reduction: str
) -> Value:
    classes, count = log_prob.shape[1], labels.size
    rows = ms.transpose(log_prob, (0, *range(2, log_prob.ndim), 1))
    each_weight = ms.ones((classes,), log_prob.dtype) if weights is None else weights
    loss, _ = ms.nllloss(
        ms.reshape(rows, (count, classes)),
        ms.cast(flat(labels), "int64"),
        rounded_like(each_weight, log_prob),
        reduction,
        INT64_MIN if ignore_index is None else ignore_index,
    )
    return ms.reshape(loss, labels.shape) if reduction == "none" else loss
