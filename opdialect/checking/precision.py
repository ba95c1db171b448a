"""The `precision` check: an operator in narrow dtypes against itself in float64."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from opdialect.checking.calls import Call, extent, shape_of, tensors_in
from opdialect.checking.invariants import check_size_independence, check_zero_cotangents
from opdialect.checking.long_axes import check_long_axes
from opdialect.checking.reference import Reference
from opdialect.checking.scalars import check_int_scalars, float_trials
from opdialect.checking.shrinking import shrink
from opdialect.checking.subject import Fault, Subject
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
    subject = reference.subject
    # Tensors of one or two elements accumulate nothing, so they come last.
    calls = sorted(dict.fromkeys(calls), key=lambda call: _most_elements(call) < _FEW_ELEMENTS)
    excepted = labelled(subject.definition, EXCEPTIONS_LABEL)
    _hold(reference, _strained_trials(subject, calls, effort // 100 + 1, excepted))
    if "scalars" not in excepted:
        _hold(reference, float_trials(subject, calls, most=effort // 10 + 5))
        check_int_scalars(reference, calls, most=effort // 10 + 6)
    if "log_space" not in excepted:
        check_zero_cotangents(reference, calls)
    if "size" not in excepted:
        check_size_independence(subject, calls)
    if "long_axes" not in excepted:
        check_long_axes(reference, calls, effort)


def _most_elements(call: Call) -> int:
    return max((extent(shape_of(tensor)) for tensor in tensors_in(call)), default=0)


def _strained_trials(
    subject: Subject, calls: Sequence[Call], rounds: int, excepted: Sequence[str]
) -> Iterator[Trial]:
    """Each strain in each dtype: on all float tensors of a call, and in later rounds on one."""
    for dtype in NARROW_FLOATS:
        strains = [strain for strain in strains_of(dtype) if strain.name not in excepted]
        narrow = [*islice(calls_in(subject, calls, dtype), rounds * len(strains))]
        subject.random.shuffle(narrow)
        remaining = cycle(narrow)
        for round_ in range(rounds if narrow else 0):
            for strain in strains:
                call = next(remaining)
                strained = float_positions(call)
                # A product of three extreme factors overflows in any order of multiplying.
                is_extreme = strain.unit < 1 and len(strained) > 2
                if strained and (round_ % 2 or is_extreme):
                    strained = [subject.random.choice(strained)]
                floats = [strain.contents if at in strained else MILD for at in range(len(call))]
                seed = subject.random.randrange(100)
                yield Trial(call, WORDS[strain.name], tuple(floats), unit=strain.unit, seed=seed)


def _hold(reference: Reference, trials: Iterable[Trial]) -> None:
    def fault_of(trial: Trial) -> Fault | None:
        comparison = reference.compare(trial)
        return comparison.fault if comparison else None

    for trial in trials:
        if fault := fault_of(trial):

            def show(smaller: Call, trial: Trial = trial) -> Fault | None:
                return fault_of(replace(trial, call=smaller))

            raise shrink(reference.subject.search, trial.call, fault, show)[1]
