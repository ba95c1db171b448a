"""Random programs of calls, branches and loops mean the same after each pass."""

from itertools import count
from random import Random

import numpy as np
import pytest

import opdialect
from opdialect import OperatorError
from opdialect.api.programs import Program
from opdialect.operators.tensor_types import spec_of

PRELUDE = """
!t = tensor<*xf64>
!a = tensor<?x2xf64, #shapecalc.sizes<"n">>
!b = tensor<?x2xf64>
"""
USES = [
    ("tanh", 1, ""),
    ("sin", 1, ""),
    ("add", 2, ""),
    ("mul", 2, ""),
    ("concat", 2, "{axis = 0}"),
    ("concat", 2, "{axis = -1}"),
    ("sum_ext", 1, "{dim = array<i64: 0>, keepdim = true}"),
    ("mean_ext", 1, "{dim = array<i64: -1>, keepdim = true}"),
    ("transpose", 1, "{input_perm = array<i64: 1, 0>}"),
    ("reshape", 1, "{shape = array<i64: -1, 1>}"),
    ("tile", 1, "{dims = array<i64: 2, 1>}"),
]


def random_program(random):
    names = (f"%v{number}" for number in count())

    def block(visible, callees, depth):
        lines, visible = [], [*visible]
        for _ in range(random.randint(1, 3)):
            name, kind = next(names), random.randrange(8 if depth else 6)
            x, y = visible[-1], random.choice(visible)
            if kind == 7:
                then, otherwise = (ended("scf.yield", visible, callees, depth - 1) for _ in "ab")
                text = f"scf.if %c -> (!t) {{\n{then}}} else {{\n{otherwise}}}"
            elif kind == 6:
                body = ended("scf.yield", [*visible, f"{name}h"], callees, depth - 1)
                head = f"scf.for {name}i = %zero to %two step %one iter_args({name}h = {x})"
                text = f"{head} -> (!t) {{\n{body}}}"
            elif kind == 5 and callees:
                text = f"func.call @f{random.randrange(callees)}({x}, {y}, %c) : (!t, !t, i1) -> !t"
            else:
                operator, arity, attributes = random.choice(USES)
                operands, types = ", ".join([x, y][:arity]), ", ".join(["!t"] * arity)
                text = f'"ms.{operator}"({operands}) {attributes} : ({types}) -> !t'
            lines.append(f"{name} = {text}\n")
            visible.append(name)
        return "".join(lines), visible[-1]

    def ended(terminator, *arguments):
        lines, last = block(*arguments)
        return f"{lines}{terminator} {last} : !t\n"

    def function(head, start, callees):
        constants = (
            f"%{n} = arith.constant {at} : index\n" for at, n in enumerate(("zero", "one", "two"))
        )
        body = ended("return", ["%y", "%x"], callees, 1)
        return f"func.func {head} -> !t {{\n{''.join(constants)}{start}{body}}}\n"

    helpers = (function(f"private @f{at}(%x: !t, %y: !t, %c: i1)", "", at) for at in range(2))
    casts = "%x = tensor.cast %a : !a to !t\n%y = tensor.cast %b : !b to !t\n"
    return PRELUDE + "".join(helpers) + function("@main(%a: !a, %b: !b, %c: i1)", casts, 2)


def compiled(text, pipeline):
    context = opdialect.new_context()
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, pipeline, context, verify_each=True)
    (main,) = (op for op in module.ops if op.sym_name.data == "main")
    return Program(module, context), spec_of(*main.function_type.outputs)


def check(seed):
    """Returns how many calls of the program were valid."""
    text, random = random_program(Random(seed)), np.random.default_rng(seed)
    plain, _ = compiled(text, "dce")
    try:
        lowered, spec = compiled(text, "infer-shapes,differentiate,lower-shape-calc,cse,dce")
    except opdialect.DiagnosticError as error:
        # A contradiction counts even in a branch that no call takes.
        assert "found after" not in str(error) and "cannot differentiate" not in str(error)
        return 0
    valid = 0
    for n, m, flag in (1, 1, True), (2, 1, False), (2, 2, True), (1, 3, False):
        a, b = random.uniform(-1, 1, (n, 2)), random.uniform(-1, 1, (m, 2))
        try:
            expected = plain["main"](a, b, flag)
        except OperatorError:
            continue
        np.testing.assert_array_equal(lowered["main"](a, b, flag), expected, strict=True)
        for size, actual in zip(spec.shape, expected.shape, strict=True):
            assert size is None or eval(str(size), {"n": n}) == actual
        weights = random.standard_normal(expected.shape)
        da, db = (1e-6 * random.standard_normal(each.shape) for each in (a, b))
        change = plain["main"](a + da, b + db, flag) - plain["main"](a - da, b - db, flag)
        of_a, of_b = lowered["main_grad"](a, b, flag, weights)
        slope = np.sum(of_a * da) + np.sum(of_b * db)
        assert slope == pytest.approx(np.sum(change * weights) / 2, rel=1e-4, abs=1e-12)
        valid += 1
    return valid


def test_random_programs():
    assert sum(map(check, range(4))) >= 4
