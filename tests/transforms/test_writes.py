"""No pass changes what a program with in-place writes computes.

Each random program is written twice, as IR and as plain NumPy, which gives the right answer.
"""

from itertools import count
from random import Random
from textwrap import indent

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.transforms import get_all_passes
from xdsl.utils.exceptions import VerifyException

import opdialect
from opdialect.universe import UNIVERSE

XDSL_PASSES = [
    "cse",
    "dce",
    "canonicalize",
    "licm",
    "control-flow-hoist",
    "scf-for-loop-unroll",
    "constant-fold-interp",
]
OUR_PASSES = ["infer-shapes", "lower-shape-calc", "lower-pyboost"]

CONSTANT = ("arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t", "np.array([[1.0, 2], [3, 4]])")
WRITE = ('"ms.inplace_add_ext"(%{x}, %{y}) : (!t, !t) -> !t', "np.add({x}, {y}, out={x})")
CHECKSUM = ('"ms.add_ext"(%{x}, %{y}) {{alpha = 2}} : (!t, !t) -> !t', "{x} + 2 * {y}")
STATEMENTS = [
    CONSTANT,
    CONSTANT,
    WRITE,
    CHECKSUM,
    ('"ms.clone"(%{x}) : (!t) -> !t', "{x}.copy()"),
    ('"ms.transpose"(%{x}) {{input_perm = array<i64: 1, 0>}} : (!t) -> !t', "{x}.T"),
    ("arith.addf %{x}, %{y} : !t", "{x} + {y}"),
    ("arith.negf %{x} : !t", "-{x}"),
    ("tensor.cast %{x} : !t to !t", "{x}"),
    ('"arith.select"(%c, %{x}, %{y}) : (i1, !t, !t) -> !t', "{x} if c else {y}"),
]
SIGNATURE = "(!t, !t, i1) -> (!t, !t)"
INDICES = "".join(f"%i{n} = arith.constant {n} : index\n" for n in range(3))


class RandomProgram:
    def __init__(self, seed, reads_everything=True):
        self.random, self.reads_everything = Random(seed), reads_everything
        self.names = (f"v{number}" for number in count())
        self.ir, self.python = "!t = tensor<2x2xf64>\n", ""
        for callees, name in enumerate(["f0", "main"]):
            ir, python = self.block(["x", "y"], callees, 1, "return", "return ", 2)
            self.ir += (
                f"func.func @{name}(%x: !t, %y: !t, %c: i1) -> (!t, !t) {{\n{INDICES}{ir}}}\n"
            )
            self.python += f"def {name}(x, y, c):\n{python}"

    def block(self, outer, callees, depth, terminator, assignment, results=1):
        random, visible, lines = self.random, [*outer], []

        def add(templates, x, y):
            visible.append(name := next(self.names))
            operation, expression = (each.format(x=x, y=y) for each in templates)
            lines.append((f"%{name} = {operation}\n", f"{name} = {expression}\n"))

        for _ in range(random.randint(1 + depth, 2 + 2 * depth)):
            x, y = random.choice(visible[-3:]), random.choice(visible)
            name, kind = next(self.names), random.randrange(12 if depth else 9)
            if kind > 8:
                lines.append(self.region(kind, name, x, visible, callees))
                visible.append(name)
            elif kind > 6 and callees:
                call = f"%{name}, %{name}b = func.call @f0(%{x}, %{y}, %c) : {SIGNATURE}\n"
                lines.append((call, f"{name}, {name}b = f0({x}, {y}, c)\n"))
                visible += [name, f"{name}b"]
            else:
                add(statement := random.choice(STATEMENTS), x, y)
                if kind % 4:
                    # The same statement after a write is what CSE must not merge.
                    add(WRITE, random.choice([x, visible[-1]]), random.choice(visible))
                    add(statement, x, y)
        last = [random.choice(visible[-4:]) for _ in range(results)]
        if self.reads_everything and (depth or random.randrange(2)):
            for value in visible[len(outer) :]:
                add(CHECKSUM, value, visible[-1])
            last[0] = visible[-1]
        ir, python = map("".join, zip(*lines, strict=True))
        ir += f"{terminator} %{', %'.join(last)} : {', '.join(['!t'] * results)}\n"
        return ir, indent(f"{python}{assignment}{', '.join(last)}\n", "    ")

    def region(self, kind, name, start, visible, callees):
        def body(*carried):
            return self.block([*visible, *carried], callees, 0, "scf.yield", f"{name}r = ")

        if kind == 9:
            then, otherwise = body(), body()
            ir = f"scf.if %c -> (!t) {{\n{then[0]}}} else {{\n{otherwise[0]}}}"
            python = f"if c:\n{then[1]}else:\n{otherwise[1]}"
        else:
            turn, turns = body(f"{name}r"), self.random.choice([0, 1, 2, 2, 2])
            head = f"scf.for %{name}i = %i0 to %i{turns} step %i1 iter_args(%{name}r = %{start})"
            ir = f"{head} -> (!t) {{\n{turn[0]}}}"
            python = f"{name}r = {start}\nfor _ in range({turns}):\n{turn[1]}"
        return f"%{name} = {ir}\n", f"{python}{name} = {name}r\n"

    def reference(self):
        scope = {"np": np}
        exec(self.python, scope)
        return scope["main"]


def outcomes(function):
    """The results and the arguments after each call, one of which gives an array twice."""
    found = []
    for flag, is_shared in (True, False), (False, False), (True, True):
        x = np.array([[1.0, -2.0], [5.0, 7.0]])
        y = x if is_shared else x * x
        found.append(np.array([*function(x, y, flag), x, y]).tolist())
    return found


def stock_context():
    context = Context()
    for name, load in (get_all_dialects() | UNIVERSE.all_dialects).items():
        context.register_dialect(name, load)
    return context


def check_passes(seed):
    program, random = RandomProgram(seed), Random(seed)
    expected, context = outcomes(program.reference()), opdialect.new_context()
    module = opdialect.parse(program.ir, context)
    printed = opdialect.emit(module, "mlir", context)
    assert opdialect.emit(opdialect.parse(printed), "mlir") == printed

    opdialect.run_passes(module, ",".join(random.sample(XDSL_PASSES + OUR_PASSES, 6)), context)
    assert outcomes(opdialect.Program(module, context)["main"]) == expected

    stock = stock_context()
    module = Parser(stock, printed).parse_module()
    for name in [*random.sample(XDSL_PASSES, len(XDSL_PASSES)), "cse"]:
        get_all_passes()[name]()().apply(stock, module)
        module.verify()
    assert outcomes(opdialect.Program(module)["main"]) == expected


def check_differentiation(seed):
    """Returns whether the program could be differentiated."""
    program = RandomProgram(seed, reads_everything=False)
    module, reference = opdialect.parse(program.ir), program.reference()
    try:
        opdialect.run_passes(module, "differentiate{function=main values=true},cse,licm")
    except opdialect.DiagnosticError as error:
        assert "cannot differentiate" in str(error)
        return False
    reverse = opdialect.Program(module)["main_grad"]
    x, y, dx, dy, *douts = np.random.default_rng(seed).integers(-9, 9, (6, 2, 2)).astype(float)
    for flag in True, False:
        *values, to_x, to_y = reverse(x, y, flag, *douts)
        expected = np.array(reference(x.copy(), y.copy(), flag))
        np.testing.assert_array_equal(values, expected)
        # Every statement is linear, so a finite difference is exact.
        change = np.array(reference(x + dx, y + dy, flag)) - expected
        assert np.sum(change * douts) == np.sum(to_x * dx + to_y * dy)
    return True


@pytest.mark.parametrize("seed", range(12))
def test_passes_keep_what_random_programs_compute(seed):
    check_passes(seed)


def test_differentiation_keeps_it_or_refuses():
    assert sum(map(check_differentiation, range(20))) >= 3


WRITTEN_SHAPE = """
!t = tensor<1xi64>
func.func @main() -> tensor<*xf32> {
  %size = arith.constant dense<4> : !t
  %same = tensor.cast %size : !t to !t
  %0 = "ms.inplace_add_ext"(%same, %same) : (!t, !t) -> !t
  %1 = "ms.zeros"(%size) {dynamic_args = ["size"]} : (!t) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
"""


@pytest.mark.parametrize("name", OUR_PASSES)
def test_our_passes_do_not_read_a_written_constant_in_a_module_that_we_did_not_read(name):
    context = stock_context()
    module = Parser(context, WRITTEN_SHAPE).parse_module()
    UNIVERSE.all_passes[name]()().apply(context, module)
    assert opdialect.Program(module)["main"]().shape == (8,)


def test_xdsl_refuses_a_program_that_lacks_its_clones():
    module = Parser(stock_context(), WRITTEN_SHAPE).parse_module()
    with pytest.raises(VerifyException, match=r"'arith.constant' is written in place"):
        module.verify()


FUNCTOR_AROUND_A_WRITE = """
!ints = !shapecalc.list<i64>
func.func @main() -> (!ints, !ints) {
  %x = arith.constant dense<0.0> : tensor<2x3x4x5xf32>
  %axes = arith.constant dense<CONTENTS> : TYPE
  %before:2 = shapecalc.calc @reduced_shape(%x, %axes) : !ints, !ints
  %0 = "ms.inplace_add_ext"(%axes, %axes) : (TYPE, TYPE) -> TYPE
  %after:2 = shapecalc.calc @reduced_shape(%x, %axes) : !ints, !ints
  return %before#0, %after#0 : !ints, !ints
}
"""


@pytest.mark.parametrize("pipeline", ["cse,canonicalize", "lower-shape-calc,cse,dce"])
@pytest.mark.parametrize(
    ("contents", "type", "expected"),
    [
        ("[0, 1]", "tensor<2xi64>", ((1, 1, 4, 5), (1, 3, 1, 5))),
        ("[1]", "tensor<1xui8>", ((2, 1, 4, 5), (2, 3, 1, 5))),
        ("-1", "tensor<i32>", ((2, 3, 4, 1), (2, 3, 1, 5))),
    ],
)
def test_a_functor_reads_a_written_constant_as_it_is_at_the_call(
    contents, type, expected, pipeline
):
    module = opdialect.parse(
        FUNCTOR_AROUND_A_WRITE.replace("CONTENTS", contents).replace("TYPE", type)
    )
    opdialect.run_passes(module, pipeline)
    main = opdialect.Program(module)["main"]
    assert main() == main() == expected


def test_a_write_to_a_row_can_be_differentiated():
    ops = opdialect.load("ms").stubs()

    def buffered(x):
        out = ops.zeros_like_ext(x)
        out[0] = x[1] * x[1]
        return out.sum()

    x = np.array([2.0, 3.0])
    opdialect.run_passes(module := opdialect.trace(buffered, x), "differentiate")
    gradient = opdialect.Program(module)["buffered_grad"](x, np.ones(()))
    assert gradient.tolist() == opdialect.grad(buffered)(x)[0].tolist() == [0, 6]


def test_merged_results_reach_an_outside_caller_apart():
    text = """
    !t = tensor<1xf32>
    func.func @twins(%x: !t) -> (!t, !t) {
      %a = arith.negf %x : !t
      %b = arith.negf %x : !t
      return %a, %b : !t, !t
    }
    func.func @caller(%x: !t) -> !t {
      %a, %b = func.call @twins(%x) : (!t) -> (!t, !t)
      return %b : !t
    }"""
    module = opdialect.parse(text)
    opdialect.run_passes(module, "cse")
    assert not np.shares_memory(*opdialect.Program(module)["twins"](np.ones(1, "float32")))
