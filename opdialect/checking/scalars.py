"""Precision with a Python number that lies outside the range of the tensors' dtype."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import (
    Call,
    has_dtype,
    is_element,
    is_filled,
    retyped,
    with_item,
)
from opdialect.checking.contents import Values, have_same_shapes, widened
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.reference import Reference, is_float
from opdialect.checking.trials import MILD, Trial, calls_in
from opdialect.checking.uniform import Uniform
from opdialect.checking.weighted_sum import places
from opdialect.model.definition import Argument
from opdialect.model.dtypes import INTEGERS
from opdialect.model.kinds import Kind

_PAST_FLOAT16 = (
    (131072.0, Uniform(0.01, 0.1)),
    (131072.0, Uniform(1000, 20000)),
    (-131072.0, Uniform(-0.1, 0.1)),
    (2.0**-26, Uniform(10000, 20000)),
    (2.0**-26, Uniform(0.0001, 0.0004)),
)
"""Each with contents for which a product or a quotient fits."""

_PAST_INTS = (
    ("uint8", 256),
    ("int8", 200),
    ("uint8", -3),
    ("int8", -250),
    ("int16", 2**16 + 5),
    ("int32", 2**32 + 5),
)
_MOST_STEPS = 256
"""An int attribute may count steps, so it gets no larger than this."""


def float_trials(harness: Harness, calls: Sequence[Call], most: int) -> Iterator[Trial]:
    """Only float16 has a range that ordinary numbers leave."""
    choices = [
        (call, at)
        for call in calls_in(harness, calls, "float16")
        for at, argument in enumerate(harness.definition.arguments)
        if is_element(argument, call[at]) or _takes_any_float(argument)
    ]
    harness.random.shuffle(choices)
    for (call, at), (number, contents) in islice(zip(choices, cycle(_PAST_FLOAT16)), most):
        call = with_item(call, at, number)
        if harness.is_valid(call) and has_dtype(call, "float16"):
            floats = tuple(contents if harness.random.random() < 0.8 else MILD for _ in call)
            yield Trial(call, "a number outside the dtype's range", floats, unit=2**-13)


def _takes_any_float(argument: Argument) -> bool:
    """A default that is a fraction, as of a slope or an epsilon, shows what size is meant."""
    is_fraction = type(argument.default) is float and 0 < abs(argument.default) < 1
    return argument.kind is Kind.FLOAT and not argument.depth and not is_fraction


def check_int_scalars(reference: Reference, calls: Sequence[Call], most: int) -> None:
    """The reference for narrow ints is int64."""
    harness = reference.harness
    choices = [
        (call, at)
        for call in calls
        if is_filled(call) and has_dtype(call, *INTEGERS)
        for at, argument in enumerate(harness.definition.arguments)
        if is_element(argument, call[at]) or (argument.kind is Kind.INT and not argument.depth)
    ]
    harness.random.shuffle(choices)
    for (call, at), (dtype, number) in islice(zip(cycle(choices), cycle(_PAST_INTS)), most):
        if harness.definition.arguments[at].kind is Kind.INT and abs(number) > _MOST_STEPS:
            continue
        usual = retyped(call, INTEGERS, dtype)
        unusual = with_item(usual, at, number)
        verdict = harness.probe(unusual)
        if verdict.refusal is not None or not harness.search.is_affordable(unusual, verdict, False):
            continue
        values = Trial(unusual, "", (MILD,) * len(call), ints=Uniform(1, 10)).values()
        reference.comparisons += 1
        # An operator that differs from int64 with any number may do so by design.
        oracle = reference.oracle(retyped(unusual, INTEGERS, "int64"))
        if (message := _int_fault(reference, oracle, values)) and not any(
            _int_fault(reference, oracle, with_item(values, at, small)) for small in (1, 3, 7)
        ):
            message = f"with a number outside the range of {dtype}, {message}"
            raise Fault("precision", message, harness.text(values))


def _int_fault(reference: Reference, oracle: Harness, values: Values) -> str | None:
    harness = reference.harness
    narrow = harness.run(values)
    wide = reference.run_on(oracle, widened(values, INTEGERS, "int64"))
    if narrow.refusal is not None or wide is None:
        return None
    if not have_same_shapes(narrow.results, wide.results):
        return None
    for place in places(harness.definition.results, narrow.results):
        got, expected = place.pick(narrow.results), place.pick(wide.results)
        if (wrong := np.argwhere(~_is_right(got, expected).reshape(got.shape or 1))).size:
            index = tuple(map(int, wrong[0]))[: got.ndim]
            where = f" at {list(index)}" if index else ""
            return f"'{place.name}'{where} is {got[index]}, but {expected[index]} in int64"
    return None


def _is_right(got: ndarray, expected: ndarray) -> ndarray:
    if got.dtype.kind in "iu":
        # A result that does not fit may wrap round or saturate.
        limits = np.iinfo(got.dtype)
        saturated = expected.astype(float).clip(limits.min, limits.max)
        return np.asarray((got == expected.astype(got.dtype)) | (got == saturated))
    if is_float(got):
        rounded = expected.astype(got.dtype).astype(float)
        return np.asarray(np.isclose(got.astype(float), rounded, 0.05, 1e-3, equal_nan=True))
    return np.asarray((got == expected) | (expected != expected))
