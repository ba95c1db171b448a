"""Compares one call of an `aten` overload with the answer that PyTorch gave."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest

import opdialect

ATEN = opdialect.load("aten")

TOLERANCES = {"float16": 2e-2, "bfloat16": 5e-2, "float64": 1e-6}
UNSTABLE = ("sort.default", "argsort.default", "topk.default")
"""PyTorch may give the index of any of several equal elements."""
DRAWN = ("rand", "bernoulli", "normal", "uniform", "multinomial", "empty", "new_empty")


@dataclass
class Call:
    overload: str
    arguments: dict
    results: list | None = None
    arguments_after: dict | None = None
    refusal: str | None = None

    def __str__(self):
        def brief(value):
            if isinstance(value, list):
                return f"[{', '.join(map(brief, value))}]"
            is_tensor = isinstance(value, np.ndarray)
            return f"{value.dtype}{list(value.shape)}" if is_tensor else repr(value)

        listed = ", ".join(f"{name}={brief(value)}" for name, value in self.arguments.items())
        return f"{self.overload}({listed})"

    @property
    def compared(self):
        """How many results. Those that `embedding_bag` keeps for autograd may be uninitialised."""
        return 1 if "embedding_bag" in self.overload else None

    @property
    def has_fixed_values(self):
        """Not so for what is random or left uninitialised."""
        is_dropping = "dropout" in self.overload and self.arguments.get("train") is not False
        return not (self.overload.startswith(DRAWN) or is_dropping)


def leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for member in value for leaf in leaves(member)]
    return [value]


def assert_same_values(ours, theirs):
    if theirs.dtype.kind in "biu":
        np.testing.assert_array_equal(ours, theirs)
        return
    tolerance = TOLERANCES.get(theirs.dtype.name, 5e-5)
    ours, theirs = ours.astype(np.complex128), theirs.astype(np.complex128)
    # The error of a sum that cancels is that of its larger neighbours.
    scale = np.median(abs(theirs[np.isfinite(theirs)])) if np.isfinite(theirs).any() else 0
    if not np.allclose(ours, theirs, tolerance, tolerance * max(scale, 1), equal_nan=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance * max(scale, 1))


def check(call):
    """Its results, their inferred types and its writes, or that it is refused."""
    operator, arguments = ATEN[call.overload], copy.deepcopy(call.arguments)
    if call.refusal is not None:
        with pytest.raises(opdialect.OperatorError):
            operator(**arguments)
        return
    if isinstance(call.results[0], int):
        assert leaves(operator(**arguments)) == call.results
        return
    specs, results = leaves(operator.infer(**arguments)), leaves(operator(**arguments))
    assert len(specs) == len(results) == len(call.results)
    for spec, ours, theirs in list(zip(specs, results, call.results, strict=True))[: call.compared]:
        if theirs is None:  # A gradient that was not asked for.
            continue
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert str(spec.dtype) == theirs.dtype.name
        assert all(size in (real, None) for size, real in zip(spec.shape, ours.shape, strict=True))
        if call.overload in UNSTABLE and ours is results[-1] and ours.ndim:
            tensor, dim = call.arguments["self"], call.arguments.get("dim", -1)
            ours, theirs = (np.take_along_axis(tensor, each, dim) for each in (ours, theirs))
        if call.has_fixed_values:
            assert_same_values(ours, theirs)
    for name, theirs in call.arguments_after.items():
        is_compared = isinstance(theirs, np.ndarray) and call.has_fixed_values
        if is_compared and not np.array_equal(arguments[name], theirs):
            assert_same_values(arguments[name], theirs)
