"""Losses for classification. The classes are along axis 1."""

from typing import Literal, TypeAlias

from opdialect.libraries.common.losses import class_loss, require_classes
from opdialect.libraries.ms.bodies import rounded_like
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.onnx.base import Value, body, ms

Reduction: TypeAlias = Literal["none", "sum", "mean"]


@body("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    input: Value,
    target: Value,
    weight: Value | None,
    ignore_index: int | None,
    reduction: Reduction,
) -> Value:
    require_classes(input, target, weight, ("input", "target", "weight"))
    return class_loss(input, target, weight, ignore_index, reduction)


@body("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Value,
    labels: Value,
    weights: Value | None,
    ignore_index: int | None,
    reduction: Reduction,
) -> tuple[Value, Value]:
    require_classes(scores, labels, weights, ("scores", "labels", "weights"))
    log_prob = ms.log_softmax(widened(scores), 1)
    loss = class_loss(log_prob, labels, weights, ignore_index, reduction)
    return rounded_like(loss, scores), rounded_like(log_prob, scores)
