"""The `precision` check: an operator in narrow dtypes against itself in float64."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from opdialect.checking.calls import Call, extent, shapes_in
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.invariants import check_size_independence, check_zero_cotangents
from opdialect.checking.long_axes import check_long_axes
from opdialect.checking.reference import Reference
from opdialect.checking.scalars import check_int_scalars, float_trials
from opdialect.checking.shrinking import shrink
from opdialect.checking.trials import (
    MILD,
    NARROW_FLOATS,
    WORDS,
    Trial,
    calls_in,
    float_positions,
    strains_of,
)
from opdialect.checking.weighted_sum import labelled

EXCEPTIONS_LABEL = "precision_exceptions"
"""Names the parts of this check that an operator is not held to."""

_FEW_ELEMENTS = 3


def check_precision(reference: Reference, calls: Sequence[Call], effort: int) -> None:
    """Raises the first `Fault`. `effort` is the number of calls that the other checks make."""
    harness = reference.harness
    # Tensors of one or two elements accumulate nothing, so they come last.
    calls = sorted(dict.fromkeys(calls), key=lambda call: _most_elements(call) < _FEW_ELEMENTS)
    excepted = labelled(harness.definition, EXCEPTIONS_LABEL)
    _check_trials(reference, _strained_trials(harness, calls, effort // 100 + 1, excepted))
    if "scalars" not in excepted:
        _check_trials(reference, float_trials(harness, calls, most=effort // 10 + 5))
        check_int_scalars(reference, calls, most=effort // 10 + 6)
    if "log_space" not in excepted:
        check_zero_cotangents(reference, calls)
    if "size" not in excepted:
        check_size_independence(harness, calls)
    if "long_axes" not in excepted:
        check_long_axes(reference, calls, effort)


def _most_elements(call: Call) -> int:
    return max(map(extent, shapes_in(call)), default=0)


def _strained_trials(
    harness: Harness, calls: Sequence[Call], rounds: int, excepted: Sequence[str]
) -> Iterator[Trial]:
    """Each strain in each dtype: on all float tensors of a call, and in later rounds on one."""
    for dtype in NARROW_FLOATS:
        strains = [strain for strain in strains_of(dtype) if strain.name not in excepted]
        narrow = [*islice(calls_in(harness, calls, dtype), rounds * len(strains))]
        harness.random.shuffle(narrow)
        remaining = cycle(narrow)
        for round_ in range(rounds if narrow else 0):
            for strain in strains:
                call = next(remaining)
                strained = float_positions(call)
                # A product of three extreme factors overflows in any order of multiplying.
                is_extreme = strain.unit < 1 and len(strained) > 2
                if strained and (round_ % 2 or is_extreme):
                    strained = [harness.random.choice(strained)]
                floats = [strain.contents if at in strained else MILD for at in range(len(call))]
                seed = harness.random.randrange(100)
                yield Trial(call, WORDS[strain.name], tuple(floats), unit=strain.unit, seed=seed)


def _check_trials(reference: Reference, trials: Iterable[Trial]) -> None:
    def fault_of(trial: Trial, call: Call) -> Fault | None:
        accuracy = reference.compare(replace(trial, call=call))
        return accuracy.fault if accuracy else None

    for trial in trials:
        if fault := fault_of(trial, trial.call):
            raise shrink(reference.harness.search, trial.call, fault, partial(fault_of, trial))
