"""Compares `decompose{primitives=true}` with the stubs, on calls that `opdialect check` draws."""

import warnings

import numpy as np

import opdialect
from opdialect.checking.contents import are_close, arrays_in, copied, tolerance_of
from opdialect.checking.gradients import widest_call
from opdialect.checking.harness import Harness
from opdialect.model.nests import flatten
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse

MS = opdialect.load("ms")
COMPOSITES = sorted(name for name, operator in MS.items() if operator.schema.is_composite)
COMPOSITES.remove("generator")  # One of its commands takes a new seed from the system.


def check_decomposition(name, calls, seed=0):
    """Returns how many of the calls had contents that the stub takes, and so were compared."""
    harness = Harness(MS[name], "ms", seed)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        # In the widest floats a body's own rounding matters least.
        drawn = [widest_call(harness, call) or call for call in harness.search.sample(calls).valid]
        runs = [run for run in map(harness.accepted_run, drawn) if run.refusal is None]
        for run in runs:
            _check_run(harness, run)
    return len(runs)


def _check_run(harness, run):
    text = harness.text(run.values)
    operands = [at for at, value in enumerate(run.values) if arrays_in(value)]

    def call(*tensors):
        given = dict(enumerate(run.values)) | dict(zip(operands, tensors, strict=True))
        return harness.stub(*given.values())

    tensors = copied(tuple(run.values[at] for at in operands))
    module = opdialect.trace(call, *tensors)
    opdialect.run_passes(module, "decompose{primitives=true}", verify_each=True)
    uses = [op for op in program_operations(module) if isinstance(op, OperatorUse)]
    assert not [op.name for op in uses if op.SCHEMA.is_composite], text

    results = opdialect.Program(module)["call"](*flatten(tensors))
    found = arrays_in((results, tensors))
    expected = arrays_in((run.results, [run.given[at] for at in operands]))
    tolerance = tolerance_of(arrays_in((run.values, run.results)))
    for ours, theirs in zip(found, expected, strict=True):
        assert are_close(theirs, ours, tolerance), f"{text}\n{ours!r}\nis not\n{theirs!r}"
