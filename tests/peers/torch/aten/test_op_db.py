"""Each overload against PyTorch, on the samples and the error inputs of PyTorch's own `op_db`.

`pytest -s` prints the counts.
"""

from collections import defaultdict

import pytest
import torch

from opdialect import OperatorError
from opdialect.model.aten import overload_of
from tests.peers.torch.aten.agreement import ATEN, check
from tests.peers.torch.aten.op_db import calls_of, overload_named

OVERLOADS = sorted(overload_of(operator.definition) for operator in ATEN.values())

REFUSALS = {
    "got int64": """conv1d conv2d conv3d conv3d.padding convolution conv_transpose1d
        conv_transpose2d.input conv_transpose3d.input""",
    "got uint8": """einsum upsample_bilinear2d upsample_bilinear2d.vec upsample_bicubic2d
        upsample_bicubic2d.vec _upsample_bilinear2d_aa _upsample_bilinear2d_aa.vec""",
    "got complex64": """l1_loss linalg_inv linspace logaddexp logsumexp normal_ rms_norm silu silu_
        conv1d conv2d conv3d conv3d.padding conv_transpose1d conv_transpose2d.input
        conv_transpose3d.input""",
    "must be ints for integer tensors": "addmv addmv_ baddbmm baddbmm_",
    "in training, call": "dropout alpha_dropout feature_dropout feature_alpha_dropout",
    "with dropout is not supported": "scaled_dot_product_attention",
    "'num_classes' must be given": "one_hot",
    "the matrix norm": "linalg_norm",
    "no element to pick": "linalg_norm",
    "must not be empty": "rms_norm",
    "needs a dimension of channels": "batch_norm",
}
"""The overloads that refuse some samples which PyTorch takes, by words of their message."""


def known_refusals(overload):
    name = overload.removesuffix(".default")
    return {words for words, names in REFUSALS.items() if name in names.split()}


@pytest.fixture(scope="module")
def calls():
    by_overload = defaultdict(list)
    for call in calls_of(set(OVERLOADS)):
        by_overload[call.overload].append(call)
    return by_overload


@pytest.mark.parametrize("overload", OVERLOADS)
def test_agreement(calls, overload):
    assert ATEN[overload].schema.rule is not None
    if not calls[overload]:
        pytest.skip("its body compiles, but no sample of op_db calls it")
    known, met = known_refusals(overload), set()
    for call in calls[overload]:
        try:
            check(call)
        except (Exception, pytest.fail.Exception) as error:
            matching = {words for words in known if words in str(error)}
            if not (matching and isinstance(error, OperatorError)):
                error.add_note(f"in {call}")
                raise
            met |= matching
    assert met == known


def test_at_least_180_core_overloads_are_compared_without_a_difference(calls):
    sampled = [name for name in OVERLOADS if any(call.refusal is None for call in calls[name])]
    agreeing = [name for name in sampled if not known_refusals(name)]
    core = [name for name in agreeing if torch.Tag.core in overload_named(name).tags]
    for group, names in (("core overloads", core), ("overloads in all", agreeing)):
        made = [call for name in names for call in calls[name]]
        refused = sum(call.refusal is not None for call in made)
        print(f"{len(names)} {group}: {len(made) - refused} samples, {refused} error inputs")
    assert len(core) >= 180
