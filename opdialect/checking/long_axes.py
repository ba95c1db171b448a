"""Precision on long axes, where sums drift or stall and counts overflow.

Long calls are dear. So many are tried with about a thousand elements, and only those that seem to
accumulate along the axis go on past 2^16. The two most suspect of these go on past 2^20.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from opdialect.checking.calls import Call, extent, replaced, shapes_in
from opdialect.checking.costs import PAST_16_BITS, PAST_20_BITS, affordable_length
from opdialect.checking.lengthening import LONG, LongCall, long_calls
from opdialect.checking.reference import Accuracy, Reference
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
from opdialect.model.nests import flatten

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
    harness = reference.harness
    most = effort // 3 + 20
    options = ([*islice(calls_in(harness, calls, dtype), most)] for dtype in NARROW_FLOATS)
    longs = long_calls(harness, next(filter(None, options), []))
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
    harness, call = reference.harness, long.call
    long_floats = [at for at in float_positions(call) if LONG in flatten(shapes_in((call[at],)))]
    evens: list[int | None] = [harness.random.choice(long_floats)] if long_floats else []
    has_long_cotangent = reference.has_gradient and any(LONG in shape for shape in long.results)
    if has_long_cotangent or not evens:
        evens.append(None)
    for even in evens:
        plan = _Plan(long, even)
        for half in calls_in(harness, [call], "bfloat16"):
            _check_trial(reference, plan.trial(half, LONG))
        if accuracy := _check_trial(reference, plan.trial(call, LONG)):
            error = max(accuracy.error, accuracy.gradient_error)
            plan.drift = error if error > _DRIFT else 0.0
            plan.has_gradient_drift = accuracy.gradient_error > _DRIFT
            yield plan


def _run_long(reference: Reference, plan: _Plan, goes_furthest: bool) -> None:
    harness, call = reference.harness, plan.long.call
    wanted = PAST_20_BITS if goes_furthest else PAST_16_BITS
    longest = affordable_length(harness, lambda length: plan.trial(call, length), wanted)
    if longest >= PAST_16_BITS:
        _check_trial(reference, plan.trial(call, PAST_16_BITS))
        if plan.even is not None and plan.accumulates:
            _check_trial(reference, plan.trial(call, PAST_16_BITS, offset_of("float32")))
        for half in calls_in(harness, [call], "float16"):
            _check_trial(reference, plan.trial(half, PAST_16_BITS))
    if longest >= PAST_20_BITS:
        _check_trial(reference, plan.trial(call, PAST_20_BITS))


def _check_trial(reference: Reference, trial: Trial) -> Accuracy | None:
    if not reference.harness.is_valid(trial.call):
        return None
    accuracy = reference.compare(trial)
    if accuracy and accuracy.fault:
        raise accuracy.fault
    return accuracy
