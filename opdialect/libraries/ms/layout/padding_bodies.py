"""Padding with a tensor's own elements: a gather along each padded dimension."""

from opdialect.libraries.ms.base import Ints, Value, op
from opdialect.libraries.ms.bodies import rounded_like, sums_at, widest


def _reflected(size: int, before: int, after: int) -> Value:
    """The position that each padded element copies."""
    return size - 1 - op.abs(size - 1 - op.abs(op.arange(-before, size + after, 1)))


def _replicated(size: int, before: int, after: int) -> Value:
    return op.clamp_scalar(op.arange(-before, size + after, 1), 0, size - 1)


def _attach_bodies(kind: str, sources: Value) -> None:
    def pad(input: Value, padding: Ints) -> Value:
        padded = op.index_select(input, -1, sources(input.shape[-1], padding[0], padding[1]))
        for at in range(1, len(padding) // 2):
            index = sources(input.shape[-1 - at], padding[2 * at], padding[2 * at + 1])
            padded = op.index_select(padded, -1 - at, index)
        return padded

    def unpad(grad_output: Value, input: Value, padding: Ints) -> Value:
        sums = widest(grad_output)
        for at in range(len(padding) // 2):
            size = input.shape[-1 - at]
            sums = sums_at(sums, -1 - at, sources(size, padding[2 * at], padding[2 * at + 1]), size)
        return rounded_like(sums, input)

    for rank in (1, 2, 3):
        getattr(op, f"{kind}_pad_{rank}d").body(pad)
        getattr(op, f"{kind}_pad_{rank}d_grad").body(unpad)


_attach_bodies("reflection", _reflected)
_attach_bodies("replication", _replicated)
