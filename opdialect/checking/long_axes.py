"""Precision on long axes, where sums drift or stall and counts overflow.

Long calls are dear. So many are tried with about a thousand elements, and only those that seem to
accumulate along the axis go on past 2^16. The two most suspect of these go on past 2^20.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from opdialect.checking.calls import Call, extent, replaced, shape_of, tensors_in
from opdialect.checking.costs import PAST_16_BITS, PAST_20_BITS, affordable_length
from opdialect.checking.lengthening import LONG, LongCall, long_calls
from opdialect.checking.reference import Comparison, Reference
from opdialect.checking.trials import (
    NARROW_FLOATS,
    REPEATED_INDEX,
    Trial,
    calls_in,
    float_positions,
    limits_of,
    offset_of,
)
from opdialect.checking.uniform import Uniform, constant

_DRIFT = 12 * limits_of("float32").epsilon
"""An error over a thousand elements that suggests that terms are added one by one."""
_SUSPECTS = 3
"""How many calls go past 2^16, of those with a leading axis and again of the others."""

_EVEN = constant(0.1)
"""Equal terms all round the same way. A long sum of these still fits float16."""
_UNEVEN = Uniform(0.02, 0.2)
_UNEVEN_WEIGHTS = Uniform(-2, 2)


@dataclass
class _Plan:
    long: LongCall
    even: int | None
    """The argument whose elements are equal, or None for the cotangents.

    There is only one. A product of two such would drift in any BLAS, as it does in PyTorch.
    """
    drift: float = 0.0
    """The error of its results or gradients over a thousand elements, if that is suspect."""
    has_gradient_drift: bool = False

    @property
    def accumulates(self) -> bool:
        return self.drift > 0 or (self.long.is_reduced and self.even is not None)

    @property
    def priority(self) -> tuple[float, bool, bool, int]:
        """The least comes first. Sums of several columns at once are the likeliest to drift."""
        has_columns = any(1 < extent(shape) < LONG for shape in self.long.results)
        return -self.drift, not self.accumulates, not has_columns, self.long.width

    def trial(self, call: Call, length: int, even: Uniform = _EVEN) -> Trial:
        floats = tuple(even if at == self.even else _UNEVEN for at in range(len(call)))
        weights = even if self.even is None else _UNEVEN_WEIGHTS
        if length == PAST_20_BITS and not self.has_gradient_drift:
            weights = None
        strain, longer = f"an axis of {length} elements", replaced(call, LONG, length)
        return Trial(longer, strain, floats, REPEATED_INDEX, weights, unit=0, length=length)


def check_long_axes(reference: Reference, calls: Sequence[Call], effort: int) -> None:
    subject = reference.subject
    options = (
        [*islice(calls_in(subject, calls, each), effort // 3 + 20)] for each in NARROW_FLOATS
    )
    longs = long_calls(subject, next(filter(None, options), []))
    plans = [plan for long in islice(longs, effort // 10 + 10) for plan in _screen(reference, long)]
    plans.sort(key=lambda plan: plan.priority)
    for is_leading in (True, False):
        by_way: dict[Hashable, _Plan] = {}
        for plan in plans:
            if plan.long.is_leading == is_leading and (plan.accumulates or not by_way):
                by_way.setdefault((plan.long.way, plan.even), plan)
        for rank, plan in enumerate(islice(by_way.values(), _SUSPECTS)):
            _run_long(reference, plan, goes_furthest=rank == 0)


def _screen(reference: Reference, long: LongCall) -> Iterator[_Plan]:
    """Tries a call as it is. That is long enough for bfloat16, whose sums stall at 256 terms."""
    subject, call = reference.subject, long.call
    long_floats = [
        at
        for at in float_positions(call)
        if any(LONG in shape_of(tensor) for tensor in tensors_in(call[at]))
    ]
    evens: list[int | None] = [subject.random.choice(long_floats)] if long_floats else []
    has_long_cotangent = reference.has_gradient and any(LONG in shape for shape in long.results)
    if has_long_cotangent or not evens:
        evens.append(None)
    for even in evens:
        plan = _Plan(long, even)
        for half in calls_in(subject, [call], "bfloat16"):
            _hold(reference, plan.trial(half, LONG))
        if comparison := _hold(reference, plan.trial(call, LONG)):
            error = max(comparison.error, comparison.gradient_error)
            plan.drift = error if error > _DRIFT else 0.0
            plan.has_gradient_drift = comparison.gradient_error > _DRIFT
            yield plan


def _run_long(reference: Reference, plan: _Plan, goes_furthest: bool) -> None:
    subject, call = reference.subject, plan.long.call
    wanted = PAST_20_BITS if goes_furthest else PAST_16_BITS
    longest = affordable_length(subject, lambda length: plan.trial(call, length), wanted)
    if longest >= PAST_16_BITS:
        _hold(reference, plan.trial(call, PAST_16_BITS))
        if plan.even is not None and plan.accumulates:
            _hold(reference, plan.trial(call, PAST_16_BITS, offset_of("float32")))
        for half in calls_in(subject, [call], "float16"):
            _hold(reference, plan.trial(half, PAST_16_BITS))
    if longest >= PAST_20_BITS:
        _hold(reference, plan.trial(call, PAST_20_BITS))


def _hold(reference: Reference, trial: Trial) -> Comparison | None:
    if reference.subject.probe(trial.call).refusal is not None:
        return None
    comparison = reference.compare(trial)
    if comparison and comparison.fault:
        raise comparison.fault
    return comparison
