"""Each pass, in any order, keeps what a program with views and writes returns and leaves behind."""

from random import Random

import pytest

import opdialect
from opdialect.operators.operations import program_operations
from tests.transforms.programs_with_writes import RandomProgram, outcomes, parsed, without_sizes

PASSES = ["inline", "functionalize", "decompose", "fuse", "canonicalize", "cse", "dce"]


def check_passes(seed, passes):
    """Returns whether every pass accepted the program."""
    text = RandomProgram(seed).text
    module, context = parsed(without_sizes(text) if seed % 3 == 2 else text)
    expected, is_accepted = outcomes(module.clone(), context), True
    for name in passes:
        try:
            opdialect.run_passes(module, name, context, verify_each=True)
        except opdialect.DiagnosticError as error:
            assert "cannot functionalize" in str(error)
            is_accepted = False
        else:
            if name == "functionalize":
                check_only_final_writes(module)
    for found, wanted in zip(outcomes(module, context), expected, strict=True):
        assert found in (wanted, None)
    return is_accepted


def check_only_final_writes(module):
    for op in program_operations(module):
        if not (hasattr(op, "SCHEMA") and op.SCHEMA.definition.writes_arguments):
            continue
        if op.name == "ms.inplace_copy":
            assert op.operands[0] in op.parent_op().args
        else:
            assert not op.SCHEMA.is_composite and op.operands[0].owner.name == "ms.clone"


def test_functionalize_keeps_results_or_refuses():
    assert sum(check_passes(seed, ["functionalize"]) for seed in range(8)) >= 5


@pytest.mark.parametrize("seed", range(100, 115))
def test_passes_in_any_order(seed):
    check_passes(seed, Random(seed).sample(PASSES, len(PASSES)))
