"""How long an axis a kernel can be given, judged from shorter ones.

A kernel that is slow, or quadratic in time or memory, has no fault. It must not be made to hang.
"""

import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise

from opdialect.checking.harness import Harness
from opdialect.checking.lengthening import LONG
from opdialect.checking.trials import Trial

PAST_16_BITS, PAST_20_BITS = 2**16 + 2**10, 2**20 + 2**12

_LENGTHS = (LONG, 8 * LONG, PAST_16_BITS, PAST_20_BITS)
_MOST_BYTES = {8 * LONG: 600, PAST_16_BITS: 600, PAST_20_BITS: 120}
"""The memory that a call may take for each step along the axis."""
_MOST_SECONDS = 2.0
_LEAST_SECONDS = 0.002
"""A shorter time says nothing of how the time grows."""


def affordable_length(harness: Harness, trial_at: Callable[[int], Trial], wanted: int) -> int:
    """The greatest length up to `wanted` at which a call is expected to be cheap enough."""
    bytes_per_step = _peak_bytes(harness, trial_at(LONG)) / LONG
    earlier_pace = None
    for length, longer in pairwise(_LENGTHS):
        trial = trial_at(length)
        is_too_large = longer > wanted or bytes_per_step > _MOST_BYTES[longer]
        if is_too_large or not harness.is_valid(trial.call):
            return length
        pace = max(_seconds(harness, trial), _LEAST_SECONDS) / length
        # The time for one step is taken to grow again as it last did.
        growth = max(1, pace / earlier_pace) if earlier_pace else 1
        if pace * growth * longer > _MOST_SECONDS:
            return length
        earlier_pace = pace
    return _LENGTHS[-1]


def _seconds(harness: Harness, trial: Trial) -> float:
    values = trial.values()
    start = time.process_time()
    harness.run(values)
    return time.process_time() - start


def _peak_bytes(harness: Harness, trial: Trial) -> int:
    """Memory sets the usual limit, since unlike time it is the same on every machine."""
    values, was_tracing = trial.values(), tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before, _ = tracemalloc.get_traced_memory()
    try:
        harness.run(values)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
