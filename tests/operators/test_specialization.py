"""The verifier's short cuts give the verdicts that the full verifier gives."""

import random

from xdsl.ir import Block
from xdsl.utils.exceptions import VerifyException

import opdialect
from opdialect import TensorSpec
from opdialect.operators.tensor_types import type_of


def test_remembered_and_witnessed_uses_agree_with_the_full_verifier():
    draw, ms, verdicts = random.Random(0), opdialect.load("ms"), []

    def tensor():
        shape = draw.choices(
            (1, 2, 2, 2, 4, None, "n", "m", "n+1", "2*n"), k=draw.choice((2, 2, 1))
        )
        dtype = draw.choice(("float32",) * 9 + ("int32",))
        return type_of(TensorSpec(None if draw.random() < 0.05 else shape, dtype))

    for _ in range(3000):
        name, operands, results = draw.choice(
            [("relu", 1, 1), ("add", 2, 1), ("matmul_ext", 2, 1), ("concat", 2, 1), ("split", 1, 1)]
        )
        schema = ms[name].schema
        use = schema.op_class.create(
            operands=Block(arg_types=[tensor() for _ in range(operands)]).args,
            result_types=[tensor() for _ in range(results)],
        )
        try:
            use.verify_()
            verdicts.append(True)
        except VerifyException:
            verdicts.append(False)
        assert verdicts[-1] == (not schema.verifier.check(use)[0]), use
    assert 500 < sum(verdicts) < 2500
