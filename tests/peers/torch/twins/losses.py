"""Loss functions."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tests.peers.torch.twins import Draw, Twin, to_torch
from tests.peers.torch.twins.images import with_dout

aten = torch.ops.aten

CODES = {"none": 0, "mean": 1, "sum": 2}
IGNORED = -100


def reduction(draw: Draw) -> str:
    return draw.choice("mean", "sum", "none")


def reduce(losses: Any, how: str) -> Any:
    return losses if how == "none" else getattr(losses, how)()


def coded(function: Any) -> Any:
    return lambda *call: function(
        *(CODES[each] if isinstance(each, str) else each for each in call)
    )


def differences(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape()
    return draw.floats(shape), draw.floats(draw.narrowed(shape)), reduction(draw)


def broadcasting(loss: Any) -> Twin:
    return Twin(differences, lambda x, target, how: loss(x, target.expand_as(x), reduction=how))


def smooth_call(draw: Draw) -> tuple[Any, ...]:
    shape = draw.shape()
    return draw.floats(shape), draw.floats(shape), draw.choice(1.0, 0.5, 0.0), reduction(draw)


def entropy_call(draw: Draw, low: float, high: float, weights: int) -> tuple[Any, ...]:
    shape = draw.shape()
    factors = (draw.choice(None, draw.floats(draw.narrowed(shape), 0.5, 2)) for _ in range(weights))
    return draw.floats(shape, low, high), draw.floats(shape, 0, 1), *factors, reduction(draw)


def weighted(losses: Any, weight: Any, how: str) -> Any:
    """Apart from PyTorch's losses, which give their weights no gradient."""
    return reduce(losses if weight is None else losses * weight, how)


def entropy(x: Any, target: Any, weight: Any, how: str) -> Any:
    return weighted(functional.binary_cross_entropy(x, target, reduction="none"), weight, how)


def logit_entropy(x: Any, target: Any, weight: Any, positive: Any, how: str) -> Any:
    losses = functional.binary_cross_entropy_with_logits(x, target, reduction="none")
    if positive is not None:
        losses = losses - (positive - 1) * target * functional.logsigmoid(x)
    return weighted(losses, weight, how)


def logit_backward(dout: Any, x: Any, *others: Any) -> Any:
    with torch.enable_grad():
        loss = coded(aten.binary_cross_entropy_with_logits)(x.requires_grad_(), *others)
        return torch.autograd.grad(loss, x, dout)[0]


def labelling(draw: Draw, rank: int) -> tuple[Any, ...]:
    batch, classes, *pixels = shape = draw.shape(rank, rank)
    labels = draw.ints((batch, *pixels), 0, classes - 1)
    labels.flat[1::3] = IGNORED
    return draw.floats(shape), labels, draw.floats((classes,), 0.5, 2), reduction(draw), IGNORED


def likelihood(scores: Any, labels: Any, weight: Any, how: str, ignored: int) -> tuple[Any, Any]:
    if how != "none" and not weight.requires_grad:
        forward = aten.nll_loss_forward if scores.ndim == 2 else aten.nll_loss2d_forward
        return forward(scores, labels, weight, CODES[how], ignored)
    weights = weight[labels.clamp(min=0)] * (labels != ignored)
    losses = functional.nll_loss(scores, labels, reduction="none") * weights
    return losses.sum() / weights.sum() if how == "mean" else reduce(losses, how), weights.sum()


def with_total(dout: Any, *call: Any) -> tuple[Any, ...]:
    return dout, *call, np.asarray(likelihood(*to_torch(call))[1])


def in_loss_order(dout: Any, *call: Any) -> tuple[Any, ...]:
    return call[0], dout, *call[1:3], with_total(dout, *call)[-1], *call[3:]


def likelihood_backward(
    scores: Any, dout: Any, labels: Any, weight: Any, total: Any, *options: Any
) -> Any:
    return coded(aten.nll_loss_backward)(dout, scores, labels, weight, *options, total)


def dout_first(forward: Twin, twin: Any) -> Twin:
    return Twin(with_dout(forward, lambda *call: call), twin)


def dout_third(forward: Twin, twin: Any) -> Twin:
    call = with_dout(forward, lambda dout, x, target, *others: (x, target, dout, *others))
    return Twin(call, lambda x, target, dout, *others: twin(dout, x, target, *others))


_l1, _mse = broadcasting(functional.l1_loss), broadcasting(functional.mse_loss)
_smooth = Twin(
    smooth_call, lambda x, y, beta, how: functional.smooth_l1_loss(x, y, reduction=how, beta=beta)
)
_entropy = Twin(partial(entropy_call, low=0.05, high=0.95, weights=1), entropy)
_logits = Twin(partial(entropy_call, low=-4, high=4, weights=2), logit_entropy)
_nll, _nll2d = (Twin(partial(labelling, rank=rank), likelihood) for rank in (2, 4))

TWINS = {
    "l1_loss_ext": _l1,
    "l1_loss_backward_ext": dout_first(
        _l1, lambda dout, x, y, how: (x - y).sign() * dout / (x.numel() if how == "mean" else 1)
    ),
    "mse_loss_ext": _mse,
    "mse_loss_grad_ext": dout_first(_mse, coded(aten.mse_loss_backward)),
    "smooth_l1_loss": _smooth,
    "smooth_l1_loss_grad": dout_third(
        _smooth,
        lambda dout, x, y, beta, how: aten.smooth_l1_loss_backward(dout, x, y, CODES[how], beta),
    ),
    "binary_cross_entropy": _entropy,
    "binary_cross_entropy_grad": dout_third(_entropy, coded(aten.binary_cross_entropy_backward)),
    "binary_cross_entropy_with_logits": _logits,
    "binary_cross_entropy_with_logits_backward": dout_first(_logits, logit_backward),
    "nllloss": _nll,
    "nllloss_grad": Twin(with_dout(_nll, in_loss_order), likelihood_backward),
    "nllloss_2d": _nll2d,
    "nllloss_2d_grad": Twin(with_dout(_nll2d, with_total), coded(aten.nll_loss2d_backward)),
}
