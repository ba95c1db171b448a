"""The negative log likelihood of classes, which are along axis 1."""

from opdialect.api import require
from opdialect.libraries.common.base import Value, ms
from opdialect.libraries.ms.bodies import flat, rounded_like
from opdialect.libraries.ms.rules import require_shape, without
from opdialect.model.dtypes import INT64_MIN


def require_classes(
    scores: Value, labels: Value, weights: Value | None, names: tuple[str, str, str]
) -> None:
    require(scores.ndim >= 2, f"'{names[0]}' must have at least 2 dimensions: {scores.shape}")
    require_shape(labels, without(scores.shape, 1), names[1])
    require_shape(weights, (scores.shape[1],), names[2])


def class_loss(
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
