"""Loss functions. A `reduction` of 0 keeps each element, 1 takes their mean and 2 their sum."""

from opdialect.api import require
from opdialect.libraries.aten.base import Floating, Value, ms, overload
from opdialect.libraries.aten.promotion import promoted
from opdialect.libraries.common.losses import class_loss, require_classes
from opdialect.libraries.ms.bodies import along, flat, is_exact, looked_up, rounded_like, zero_where
from opdialect.libraries.ms.gradients import widened
from opdialect.libraries.ms.rules import require_shape

_REDUCTIONS = ("none", "mean", "sum")


def _named(reduction: int) -> str:
    require(0 <= reduction <= 2, f"'reduction' must be 0, 1 or 2, got {reduction}")
    return _REDUCTIONS[reduction]


def _reduced(losses: Value, reduction: int) -> Value:
    if _named(reduction) == "none":
        return losses
    return ms.mean_ext(losses) if reduction == 1 else ms.sum_ext(losses)


def _errors(self: Value, target: Value) -> Value:
    left, right = promoted(self, target)
    return left - right


@overload("mse_loss")
def mse_loss(self: Floating, target: Value, reduction: int = 1) -> Value:
    """The squared error."""
    return _reduced(ms.square(_errors(self, target)), reduction)


@overload("l1_loss")
def l1_loss(self: Floating, target: Value, reduction: int = 1) -> Value:
    """The absolute error."""
    return _reduced(abs(_errors(self, target)), reduction)


@overload("smooth_l1_loss")
def smooth_l1_loss(self: Floating, target: Value, reduction: int = 1, beta: float = 1.0) -> Value:
    """The absolute error, made a parabola below `beta`."""
    require(beta >= 0, f"'beta' must not be negative, got {beta}")
    errors = abs(_errors(self, target))
    if beta > 0:
        errors = ms.select(errors < beta, ms.square(errors) * (0.5 / beta), errors - 0.5 * beta)
    return _reduced(errors, reduction)


@overload("huber_loss")
def huber_loss(self: Floating, target: Value, reduction: int = 1, delta: float = 1.0) -> Value:
    """`delta` times `smooth_l1_loss`."""
    require(delta > 0, f"'delta' must be positive, got {delta}")
    return smooth_l1_loss(self, target, reduction, delta) * delta


@overload("binary_cross_entropy")
def binary_cross_entropy(
    self: Floating, target: Floating, weight: Floating | None = None, reduction: int = 1
) -> Value:
    """The cross entropy of probabilities."""
    return ms.binary_cross_entropy(self, target, weight, _named(reduction))


@overload("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    self: Floating,
    target: Floating,
    weight: Floating | None = None,
    pos_weight: Floating | None = None,
    reduction: int = 1,
) -> Value:
    """`binary_cross_entropy` of the sigmoid of `self`."""
    return ms.binary_cross_entropy_with_logits(self, target, weight, pos_weight, _named(reduction))


@overload("nll_loss", "nll_loss_nd")
def nll_loss(
    self: Floating,
    target: Value,
    weight: Floating | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
) -> Value:
    """The negated log probability of each target. The classes are along dimension 1, if any."""
    require(target.dtype in ("int64", "uint8"), f"'target' cannot have dtype {target.dtype}")
    scores, labels = (self, target) if self.ndim != 1 else (self[None], flat(target))
    require_classes(scores, labels, weight, ("self", "target", "weight"))
    loss = class_loss(scores, labels, weight, ignore_index, _named(reduction))
    return loss if self.ndim != 1 else ms.reshape(loss, ())


def _target_weights(scores: Value, target: Value, weight: Value | None, ignore_index: int) -> Value:
    is_ignored = ms.cast(target, "int64") == ignore_index
    if weight is None:
        return ms.cast(~is_ignored, scores.dtype)
    classes = zero_where(is_ignored, ms.cast(target, "int64"))
    return zero_where(is_ignored, looked_up(weight, classes))


@overload("nll_loss_forward", results=("output", "total_weight"))
def nll_loss_with_total(
    self: Floating, target: Value, weight: Floating | None, reduction: int, ignore_index: int
) -> tuple[Value, Value]:
    """`nll_loss`, and the sum of the targets' weights. That is 0 for an unreduced batch."""
    loss = nll_loss(self, target, weight, reduction, ignore_index)
    if reduction == 0 and self.ndim == 2:
        return loss, ms.zeros((), self.dtype)
    return loss, ms.sum_ext(_target_weights(self, target, weight, ignore_index))


@overload("cross_entropy_loss")
def cross_entropy_loss(
    self: Floating,
    target: Value,
    weight: Floating | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Value:
    """`nll_loss` of the `log_softmax`. A target is a class, or a probability for each class."""
    require(0 <= label_smoothing <= 1, f"'label_smoothing' cannot be {label_smoothing}")
    require(self.ndim > 0, "'self' needs a dimension of classes")
    axis = min(self.ndim - 1, 1)
    scores, classes = ms.log_softmax(widened(self), axis), self.shape[axis]
    require_shape(weight, (classes,), "weight")
    weighted = scores if weight is None else scores * along(weight, axis, self.ndim)
    if not is_exact(target):
        require_shape(target, self.shape, "target")
        smoothed = target * (1 - label_smoothing) + label_smoothing / classes
        return rounded_like(_reduced(-ms.sum_ext(weighted * smoothed, (axis,)), reduction), self)
    loss = nll_loss(scores, target, weight, reduction, ignore_index)
    if label_smoothing > 0:
        uniform = zero_where(target == ignore_index, -ms.mean_ext(weighted, (axis,)))
        if reduction != 0:
            uniform = ms.sum_ext(uniform)
        if reduction == 1:
            uniform = uniform / ms.sum_ext(_target_weights(scores, target, weight, ignore_index))
        loss = loss * (1 - label_smoothing) + uniform * label_smoothing
    return rounded_like(loss, self)
