"""One declaration of a shape operation is enough for every way of running and showing it."""

import math
from typing import ClassVar

import pytest
from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from opdialect import OperatorError
from opdialect.backends.markdown.rules import rule_lines
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import YieldOp
from opdialect.dialects.shapecalc.types import INT, SHAPE, STRING, ListType, OptionalType
from opdialect.dialects.shapecalc.value_op import Signature, ValueOp
from opdialect.model import checked, sizes, unknown_sizes
from opdialect.rules.analysis import Origins
from opdialect.rules.interpreter import interpret
from opdialect.rules.python import compile_region
from opdialect.rules.residual import Staged
from opdialect.rules.specializer import Specializer


def root(square, of):
    if math.isqrt(square) ** 2 != square:
        raise OperatorError(f"{square} is no square{of}")
    return math.isqrt(square)


@irdl_op_definition
class RootOp(ValueOp):
    name = "shapecalc.root"
    SIGNATURE: ClassVar = Signature((INT,), INT)
    MEANING: ClassVar = root


@irdl_op_definition
class MeaninglessOp(ValueOp):
    name = "shapecalc.meaningless"
    SIGNATURE: ClassVar = Signature((INT,), INT)


def region_of(cls, is_used=True):
    block = Block(arg_types=[INT])
    op = cls.on(block.args[0])
    block.add_ops([op, YieldOp.of(op.results if is_used else ())])
    return Region(block)


def compiled(region, area):
    return compile_region(region, ["area"])(area)


def interpreted(region, area):
    return tuple(interpret(region, [area], Origins(region, ["area"])))


@pytest.mark.parametrize("run", [compiled, interpreted])
def test_it_runs_and_blames_its_argument(run, monkeypatch):
    monkeypatch.setattr(checked, "root", root, raising=False)
    assert run(region_of(RootOp), 49) == (7,)
    with pytest.raises(OperatorError, match=r"50 is no square \(from 'area'\)"):
        run(region_of(RootOp, is_used=False), 50)


@pytest.mark.parametrize("run", [compiled, interpreted])
def test_one_without_a_meaning_is_an_error(run):
    with pytest.raises(NotImplementedError, match="meaningless has no MEANING"):
        run(region_of(MeaninglessOp), 4)


def test_of_an_unknown_it_gives_an_unknown():
    area = unknown_sizes.fresh()
    (side,) = interpreted(region_of(RootOp), area)
    assert isinstance(side, sizes.Size)
    assert side != area


@pytest.mark.parametrize(("is_known", "left"), [(True, []), (False, ["shapecalc.root"])])
def test_its_check_stays_until_it_is_proved(is_known, left):
    region = region_of(RootOp, is_used=False)
    specializer = Specializer(Origins(region, ["area"]))
    area = Staged(49) if is_known else specializer.residual.argument(unknown_sizes.fresh(), INT)
    specializer.specialize(region.block, [area])
    *body, _ = specializer.residual.finish([]).ops
    assert [op.name for op in body] == left


def test_the_reference_shows_it():
    assert rule_lines(region_of(RootOp), ["area"]) == ["return root(area)"]
    assert rule_lines(region_of(RootOp, is_used=False), ["area"]) == ["root(area)", "return"]


@pytest.mark.parametrize(
    ("cls", "operands", "result"),
    [
        (values.GetOp, [ListType(SHAPE), INT], SHAPE),
        (values.GetOp, [OptionalType(INT), INT], None),
        (values.GetOp, [INT, INT], None),
        (values.GetOp, [], None),
        (values.SetOp, [SHAPE, INT, STRING], None),
        (values.SomeOp, [SHAPE], OptionalType(SHAPE)),
        (values.UnwrapOp, [SHAPE], None),
    ],
)
def test_the_signature_gives_the_type(cls, operands, result):
    assert cls.result_type(operands) == result


def test_the_signature_gives_the_message():
    with pytest.raises(VerifyException, match=r"has the form \(list<T>, i64, T\) -> list<T>"):
        values.SetOp.of((), [INT]).verify()
