"""The geometry of sliding windows, which convolution and pooling share.

Each list has an entry for each spatial axis. Those are all axes but the first two.
"""

from typing import Literal, TypeAlias

from opdialect.api import require
from opdialect.libraries.ms.bodies import along, positions
from opdialect.libraries.ms.images.geometry import window_span
from opdialect.libraries.onnx.base import Ints, Value, ms

AutoPad: TypeAlias = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
SAME = ("SAME_UPPER", "SAME_LOWER")


def spatial_sizes(X: Value) -> Ints:
    require(X.ndim >= 3, f"'X' needs a batch, channels and a spatial axis, got {X.shape}")
    return X.shape[2:]


def per_axis(values: Ints | None, count: int, name: str, least: int = 1) -> list[int]:
    """The values of an attribute. If it is left out, each is the `least` that it may be."""
    if not values:
        return [least] * count
    require(len(values) == count, f"'{name}' must have {count} values, got {values}")
    require(min(values) >= least, f"'{name}' must be at least {least}, got {values}")
    return list(values)


def spans_of(kernel: Ints, dilations: Ints | None) -> list[int]:
    gaps = per_axis(dilations, len(kernel), "dilations")
    return [window_span(size, gap) for size, gap in zip(kernel, gaps, strict=True)]


def given_margins(pads: Ints | None, rank: int) -> tuple[list[int], list[int]]:
    amounts = per_axis(pads, 2 * rank, "pads", 0)
    return amounts[:rank], amounts[rank:]


def halved(totals: list[int], auto_pad: str) -> tuple[list[int], list[int]]:
    """Shares padding between the two ends. Only SAME_UPPER puts an odd element at the far one."""
    lesser = [total // 2 for total in totals]
    greater = [total - total // 2 for total in totals]
    if auto_pad == "SAME_UPPER":
        return lesser, greater
    return greater, lesser


def margins(
    sizes: Ints, spans: list[int], steps: list[int], pads: Ints | None, auto_pad: str
) -> tuple[list[int], list[int]]:
    """The padding before and after each axis."""
    if auto_pad not in SAME:
        return given_margins(None if auto_pad == "VALID" else pads, len(sizes))
    # The last window starts at the last multiple of the step.
    totals = [max(spans[at] - 1 - (size - 1) % steps[at], 0) for at, size in enumerate(sizes)]
    return halved(totals, auto_pad)


def window_counts(
    sizes: Ints,
    spans: list[int],
    steps: list[int],
    pads: Ints | None,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[int]:
    """With `ceil_mode` the last window may overhang, if it starts before the trailing padding."""
    if auto_pad in SAME:
        return [(size - 1) // steps[at] + 1 for at, size in enumerate(sizes)]
    before, after = margins(sizes, spans, steps, pads, auto_pad)
    counts: list[int] = []
    for at, size in enumerate(sizes):
        last_start = size + before[at] + after[at] - spans[at]
        if ceil_mode:
            last_start = min(last_start + steps[at] - 1, size + before[at] - 1)
        require(last_start >= 0, f"a kernel that spans {spans[at]} does not fit the size {size}")
        counts.append(last_start // steps[at] + 1)
    return counts


def window_places(
    kernel: Ints, counts: list[int], steps: list[int], dilations: Ints | None
) -> list[Value]:
    """Where each element of each window lies in the padded image: a tensor for each axis.

    They have the shape `(*kernel, *counts)`.
    """
    rank = len(kernel)
    gaps = per_axis(dilations, rank, "dilations")
    places: list[Value] = []
    for at in range(rank):
        inside = along(positions(kernel[at]) * gaps[at], at, 2 * rank)
        starts = along(positions(counts[at]) * steps[at], rank + at, 2 * rank)
        places.append(ms.broadcast_to(inside + starts, (*kernel, *counts)))
    return places
