"""Precision on long axes, where sums drift or stall and counts overflow.

Long calls are dear. So many ways to make an axis long are tried at a modest length, and those
with the largest rounding errors, which accumulate along that axis, go on to the full lengths.
"""

import time
import tracemalloc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any, NamedTuple

from opdialect.checking.calls import (
    Call,
    extent,
    map_tensors,
    replaced,
    shape_of,
    spec,
    tensors_in,
)
from opdialect.checking.reference import Comparison, Reference
from opdialect.checking.subject import Subject
from opdialect.checking.trials import (
    REPEATED_INDEX,
    Trial,
    calls_in,
    float_positions,
    limits_of,
    offset_of,
)
from opdialect.checking.uniform import Uniform, constant
from opdialect.core.definition import Kind
from opdialect.core.spec import TensorSpec

MODEST, PAST_16_BITS, PAST_20_BITS = 2**10 + 8, 2**16 + 2**10, 2**20 + 2**12
"""No powers of two, which divide exactly, but multiples of the usual group sizes."""

_WIDEST = 8
"""The elements that a tensor may have for each step along the long axis."""
_MOST_BYTES = {PAST_16_BITS: 600, PAST_20_BITS: 120}
"""The memory that a call may take for each step. One of quadratic size takes more."""
_SLOWEST = 4.0
"""The processor seconds that a comparison may be expected to take."""
_DRIFT = 12 * limits_of("float32").epsilon
"""An error at the modest length that suggests that terms are added one by one."""

_EVEN = constant(0.1)
"""Equal terms all round the same way. A long sum of these still fits float16."""
_UNEVEN = Uniform(0.02, 0.2)
_UNEVEN_WEIGHTS = Uniform(-2, 2)


class _Plan(NamedTuple):
    call: Call
    """With an axis of the modest length, in float32 if the operator takes that."""
    even: int | None
    """The argument whose elements are equal, or None for the cotangents.

    There is only one. A product of two such would drift in any BLAS, as it does in PyTorch.
    """

    def trial(self, call: Call, length: int, contents: Uniform = _EVEN) -> Trial:
        floats = tuple(contents if at == self.even else _UNEVEN for at in range(len(call)))
        weights = _EVEN if self.even is None else _UNEVEN_WEIGHTS
        strain = f"an axis of {length} elements"
        long = replaced(call, MODEST, length)
        return Trial(long, strain, floats, REPEATED_INDEX, weights, unit=0, length=length)


class _Screened(NamedTuple):
    plan: _Plan
    comparison: Comparison
    width: int
    is_leading: bool
    is_reduced: bool

    @property
    def drift(self) -> float:
        error = max(self.comparison.error, self.comparison.gradient_error)
        return error if error > _DRIFT else 0


def check_long_axes(reference: Reference, calls: Sequence[Call], effort: int) -> None:
    subject = reference.subject
    for dtype in ("float32", "float16", "bfloat16"):
        if narrow := [*islice(calls_in(subject, calls, dtype), effort // 3 + 1)]:
            break
    screened = [*_screen(reference, narrow, effort // 8 + 4)]
    screened.sort(key=lambda each: (-each.drift, not each.is_reduced, each.width))
    for is_leading in (True, False):
        alike = [each for each in screened if each.is_leading == is_leading]
        if alike:
            _climb(reference, alike[0])
        # Half precision goes wrong much sooner, so more of its calls can be afforded.
        reducing = [each for each in alike if each.is_reduced and each.plan.even is not None]
        for each in dict.fromkeys(alike[:1] + reducing[:2]):
            for call in calls_in(subject, [each.plan.call], "float16"):
                if _bytes_per_step(subject, each.plan) <= _MOST_BYTES[PAST_16_BITS]:
                    _hold(reference, each.plan.trial(call, PAST_16_BITS))


def _screen(reference: Reference, calls: Sequence[Call], most: int) -> Iterator[_Screened]:
    subject = reference.subject
    for call, results in islice(_varied_long_calls(subject, calls), most):
        long = [at for at in float_positions(call) if _is_long(call[at])]
        has_long_result = any(MODEST in shape for shape in results)
        evens: list[int | None] = [subject.random.choice(long)] if long else []
        if has_long_result and (reference.has_gradient or not long):
            evens.append(None)
        shapes = [*(shape_of(each) for each in tensors_in(call)), *results]
        width = max(map(extent, shapes)) // MODEST
        is_leading = any(MODEST in shape and _is_strided(shape) for shape in shapes)
        is_reduced = any(MODEST not in shape for shape in results)
        for even in evens:
            plan = _Plan(call, even)
            for half in calls_in(subject, [call], "bfloat16"):
                _hold(reference, plan.trial(half, MODEST))
            if comparison := _hold(reference, plan.trial(call, MODEST)):
                yield _Screened(plan, comparison, width, is_leading, is_reduced)


def _climb(reference: Reference, screened: _Screened) -> None:
    """Runs a plan at the full lengths, as far as memory and time allow."""
    plan, comparison = screened.plan, screened.comparison
    needed, seconds = _bytes_per_step(reference.subject, plan), 0.0
    contents = [_EVEN]
    if plan.even is not None and (screened.drift or screened.is_reduced):
        contents.append(offset_of("float32"))
    for length, most in _MOST_BYTES.items():
        if needed > most or seconds * 16 > _SLOWEST:
            return
        for each in contents:
            trial = plan.trial(plan.call, length, each)
            if length == PAST_20_BITS and comparison.gradient_error <= _DRIFT:
                trial = replace(trial, weights=None)
            start = time.process_time()
            _hold(reference, trial)
            seconds = time.process_time() - start


def _hold(reference: Reference, trial: Trial) -> Comparison | None:
    if reference.subject.probe(trial.call).refusal is not None:
        return None
    comparison = reference.compare(trial)
    if comparison and comparison.fault:
        raise comparison.fault
    return comparison


def _bytes_per_step(subject: Subject, plan: _Plan) -> float:
    values = plan.trial(plan.call, MODEST).values()
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before, _ = tracemalloc.get_traced_memory()
    try:
        subject.run(values)
        return (tracemalloc.get_traced_memory()[1] - before) / MODEST
    finally:
        if not was_tracing:
            tracemalloc.stop()


def _is_long(value: Any) -> bool:
    return any(MODEST in shape_of(tensor) for tensor in tensors_in(value))


def _is_strided(shape: tuple[int, ...]) -> bool:
    """Whether the steps along the long axis lie apart in memory."""
    return extent(shape[shape.index(MODEST) + 1 :]) > 1


Shapes = list[tuple[int, ...]]


def _varied_long_calls(subject: Subject, calls: Sequence[Call]) -> Iterator[tuple[Call, Shapes]]:
    """Long calls with their results' shapes. Those that are long in a new way come first."""
    by_way: dict[Any, dict[Call, Shapes]] = {}
    for call in calls:
        for long, results in _long_calls(subject, call):
            shapes = [*(shape_of(each) for each in tensors_in(long)), *results]
            way = tuple(MODEST in shape and 1 + _is_strided(shape) for shape in shapes)
            by_way.setdefault(way, {})[long] = results

    def size(pair: tuple[Call, Shapes]) -> int:
        return sum(extent(shape_of(tensor)) for tensor in tensors_in(pair[0]))

    queues = [sorted(found.items(), key=size) for found in by_way.values()]
    for turn in range(3):
        yield from (queue[turn] for queue in queues if turn < len(queue))


def _long_calls(subject: Subject, call: Call) -> Iterator[tuple[Call, Shapes]]:
    """Valid calls like `call` with one long axis, and with the other axes as short as may be."""
    sizes = _sizes_in(subject, call)
    if not sizes:
        return
    chosen = subject.random.randrange(len(sizes))
    peers = [at for at, size in enumerate(sizes) if size == sizes[chosen] and at != chosen][:6]
    # The rule decides which of the equal sizes are tied to the chosen one.
    groups = [group for n in range(len(peers) + 1) for group in combinations(peers, n)]
    groups = groups[:22] + groups[22:][-1:]
    if subject.random.random() < 0.3:
        groups.reverse()
    for group in groups:
        long = [MODEST if at == chosen or at in group else size for at, size in enumerate(sizes)]
        if _result_shapes(subject, _with_sizes(subject, call, long)) is not None:
            break
    else:
        return
    # A size of 2 is kept, as NumPy adds up a lone column more accurately than one of several.
    for size in sorted({*long} - {MODEST, 1}):
        for short in (1, 2) if 2 in long and size != 2 else (2,):
            shorter = [short if each == size else each for each in long]
            if _result_shapes(subject, _with_sizes(subject, call, shorter)) is not None:
                long = shorter
                break
    call = _with_sizes(subject, call, long)
    results = _result_shapes(subject, call) or []
    shapes = [*(shape_of(each) for each in tensors_in(call)), *results]
    if MODEST <= max(map(extent, shapes), default=0) <= _WIDEST * MODEST and len(results) < 16:
        yield call, results


def _result_shapes(subject: Subject, call: Call) -> Shapes | None:
    """None if the call is invalid. A size that depends on the data counts as long."""
    verdict = subject.probe(call)
    if verdict.refusal is not None:
        return None
    tensors = [
        tensor
        for result in verdict.results or ()
        for tensor in ((result,) if hasattr(result, "shape") else result)
    ]
    return [tuple(MODEST if size is None else size for size in each.shape) for each in tensors]


def _sizes_in(subject: Subject, call: Call) -> list[int]:
    sizes: list[int] = []
    _map_sizes(subject, call, lambda size: sizes.append(size) or size)
    return sizes


def _with_sizes(subject: Subject, call: Call, sizes: Sequence[int]) -> Call:
    remaining = iter(sizes)
    return _map_sizes(subject, call, lambda _: next(remaining))


def _map_sizes(subject: Subject, call: Call, function: Any) -> Call:
    """Changes the sizes of tensors, and the ints that may stand for one, as in a target shape."""
    known = {size for tensor in tensors_in(call) for size in shape_of(tensor)}

    def tensor(old: TensorSpec) -> TensorSpec:
        return spec(tuple(map(function, shape_of(old))), old.dtype)

    def number(old: Any) -> Any:
        if type(old) is tuple:
            return tuple(map(number, old))
        is_size = type(old) is int and old > 1 and (old in known or not known)
        return function(old) if is_size else old

    return tuple(
        number(value) if argument.kind is Kind.INT else map_tensors(value, tensor)
        for argument, value in zip(subject.definition.arguments, call, strict=True)
    )
