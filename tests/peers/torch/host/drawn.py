"""Calls of the `ms` operators, drawn as `opdialect check` draws them."""

import math
import os
from functools import cache

import numpy as np

import opdialect
from opdialect.checking.calls import has_dtype
from opdialect.checking.contents import Fill, map_arrays
from opdialect.checking.harness import Harness
from opdialect.model.nests import flatten
from opdialect.runtime.torch.arrays import new_tensor

ms = opdialect.load("ms")

CALLS = int(os.environ.get("OPDIALECT_TORCH_CALLS", 5))

_WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
"""PyTorch has hardly any kernels for these."""


@cache
def harness_of(name):
    return Harness(ms[name], "ms", seed=0)


@cache
def calls_of(name):
    return harness_of(name).search.sample(CALLS).valid


@cache
def runs_of(name):
    """Calls with finite contents that the NumPy kernel takes, and its results."""
    # What `searchsorted` finds in an unsorted sequence is not defined.
    fills = [Fill.RISING] if name == "searchsorted" else [Fill.ANY, Fill.UNIT, Fill.SMALL]
    with np.errstate(all="ignore"):
        runs = [next(harness_of(name).runs(each, fills)) for each in calls_of(name) if _suits(each)]
    return [run for run in runs if run.refusal is None]


def _suits(call):
    leaves = flatten(call)
    if any(type(each) is float and not math.isfinite(each) for each in leaves):
        return False
    return not has_dtype(call, *_WIDE_UNSIGNED) and not any(x in _WIDE_UNSIGNED for x in leaves)


def tensors_of(values):
    return map_arrays(values, lambda array: new_tensor(array.copy(), ()))
