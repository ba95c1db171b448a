"""Each overload against PyTorch, on the samples and the error inputs of PyTorch's own `op_db`.

`pytest -s` prints the counts.
"""

from collections import defaultdict

import pytest
import torch

from opdialect.model.aten import overload_of
from tests.peers.torch.aten.agreement import ATEN, check
from tests.peers.torch.aten.op_db import calls_of, overload_named

OVERLOADS = sorted(overload_of(operator.definition) for operator in ATEN.values())

DIFFERENCES = {}
"""By overload: words of the message with which it refuses samples that PyTorch takes."""


@pytest.fixture(scope="module")
def calls():
    by_overload = defaultdict(list)
    for call in calls_of(set(OVERLOADS)):
        by_overload[call.overload].append(call)
    return by_overload


@pytest.mark.parametrize("overload", OVERLOADS)
def test_agreement(calls, overload):
    if not calls[overload]:
        pytest.skip("no sample of op_db calls it")
    known, differences = DIFFERENCES.get(overload, ()), 0
    for call in calls[overload]:
        try:
            check(call)
        except BaseException as error:
            if not any(words in str(error) for words in known):
                error.add_note(f"in {call}")
                raise
            differences += 1
    assert bool(known) == bool(differences)


def test_at_least_180_core_overloads_are_compared_without_a_difference(calls):
    sampled = [name for name in OVERLOADS if any(call.refusal is None for call in calls[name])]
    agreeing = [name for name in sampled if name not in DIFFERENCES]
    core = [name for name in agreeing if torch.Tag.core in overload_named(name).tags]
    for group, names in (("core overloads", core), ("overloads in all", agreeing)):
        made = [call for name in names for call in calls[name]]
        refused = sum(call.refusal is not None for call in made)
        print(f"{len(names)} {group}: {len(made) - refused} samples, {refused} error inputs")
    assert len(core) >= 180
