"""`library.torch()` beside `torch.library.custom_op`, around the same NumPy kernel."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import opdialect
from opdialect import FloatTensor, Tensor, require
from tools.benchmarks.harness import Row, time_call

ms = opdialect.load("ms").operators
my = opdialect.Dialect("uncompiled")

_ROUNDS = 7
_LINKS = 20


@my.operator(dtype_groups=[("x", "gate")])
def leaky_gate(x: FloatTensor, gate: FloatTensor, slope: float = 0.1) -> Tensor:
    require(x.shape == gate.shape, f"'gate' must have shape {x.shape}, got {gate.shape}")
    return x


@leaky_gate.kernel
def _kernel(x: Any, gate: Any, slope: float) -> Any:
    return x * np.maximum(gate, gate * slope)


@leaky_gate.gradient
def _(x: Any, gate: Any, slope: float, dout: Any) -> Any:
    scaled = ms.select(gate > 0, dout, dout * slope)
    return scaled * gate, scaled * x


@torch.library.custom_op("uncompiled_peer::leaky_gate", mutates_args=())
def _peer(x: torch.Tensor, gate: torch.Tensor, slope: float = 0.1) -> torch.Tensor:
    return torch.from_numpy(_kernel(x.numpy(), gate.numpy(), slope))


def _keep(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    x, gate, ctx.slope = inputs
    ctx.save_for_backward(x, gate)


def _backward(ctx: Any, dout: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
    x, gate = ctx.saved_tensors
    scaled = torch.where(gate > 0, dout, dout * ctx.slope)
    return scaled * gate, scaled * x, None


_peer.register_autograd(_backward, setup_context=_keep)


def _forward(function: Callable[..., Any], pairs: Sequence[Any]) -> Callable[[], Any]:
    arguments = itertools.cycle(pairs)
    return lambda: function(*next(arguments))


def _chain(function: Callable[..., Any], pairs: Sequence[Any]) -> Callable[[], Any]:
    arguments = itertools.cycle(
        [[each.clone().requires_grad_() for each in pair] for pair in pairs]
    )

    def run() -> Any:
        x, gate = leaves = next(arguments)
        for _ in range(_LINKS):
            x = function(x, gate)
        return torch.autograd.grad(x.sum(), leaves)

    return run


def _pairs(rows: range, columns: range) -> list[tuple[torch.Tensor, torch.Tensor]]:
    return [(torch.randn(n, m), torch.randn(n, m)) for n in rows for m in columns]


def measure(scratch: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    ours, small = my.torch().leaky_gate, _pairs(range(1, 5), range(1, 9))
    torch.testing.assert_close(_chain(ours, small)(), _chain(_peer, small)())
    # More shapes than a stub remembers, so none is known when it comes round again.
    distinct = _pairs(range(1, 71), range(1, 71))
    for name, timed, pairs, calls, speedup in (
        ("32 small shapes", _forward, small, 1, 2),
        ("shapes that never repeat", _forward, distinct, 1, None),
        ("forward and backward, a link of a chain", _chain, small, _LINKS, None),
    ):
        sides = [timed(function, pairs) for function in (ours, _peer)]
        rounds = [[time_call(side, 2) / calls for side in sides] for _ in range(_ROUNDS)]
        our_best, peer_best = map(min, zip(*rounds, strict=True))
        yield Row(
            f"PyTorch, no compiler, {name}", our_best, peer_best, "custom_op", speedup=speedup
        )
