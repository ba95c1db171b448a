"""Running a definition again, and what a rule sees of the variables around it."""

import itertools
import types
from textwrap import dedent

import numpy as np
import pytest

import opdialect
from opdialect import DiagnosticError, Dialect, OperatorError, Program, Tensor, TensorSpec, trace
from opdialect.runtime.source import register_source

ops = opdialect.load("ms").stubs()
X = np.ones(2)
_cells = itertools.count()


@pytest.fixture
def cell():
    """Runs text as a notebook does: in shared globals, and under a new file name each time."""
    names = {"my": Dialect("cells"), "Tensor": Tensor, "opdialect": opdialect, "np": np}

    def run(text):
        file = f"<cell {next(_cells)}>"
        register_source(dedent(text), file)
        exec(compile(dedent(text), file, "exec"), names)
        return types.SimpleNamespace(**names)

    return run


def scale_by(factor, parameters="", arguments=""):
    return f"""
        @my.operator
        def scale_ext(x: Tensor{parameters}) -> Tensor:
            return x
        scale_ext.kernel(lambda x{arguments}: x * {factor})
        @scale_ext.gradient
        def _(dout{arguments}):
            return dout * {factor}
    """


def slope(function):
    return opdialect.grad(lambda x: ops.sum_ext(function(x)))(X)[0][0]


def shape(operator, *sizes):
    return operator.infer(TensorSpec(sizes, "float32"))[0].shape


def test_all_that_is_held_follows_a_new_definition(cell):
    first = cell(scale_by(2))
    stubs = first.my.stubs()
    functional, old_class = stubs.functional, first.scale_ext.op_class
    held = [first.scale_ext, stubs.scale_ext, functional.scale, lambda x: functional.scale(x)]
    assert [(each(X)[0], slope(each)) for each in held] == [(2, 2)] * 4
    for factor in (3, 4):
        cell(scale_by("by", f", by: float = {factor}", ", by"))
        assert [(each(X)[0], slope(each)) for each in held] == [(factor, factor)] * 4
    assert held[1](X, by=5)[0] == 5
    assert list(first.my.dialect.operations) == [first.scale_ext.op_class] != [old_class]
    assert "by: float = 4" in str(trace(held[1], X))


def test_the_old_kernels_and_gradient_go(cell):
    first = cell(scale_by(2))
    first.scale_ext.kernel(lambda x: x * 7, device="Simulator")
    simulated = first.my.stubs().on_device("Simulator").scale_ext
    assert simulated(X)[0] == 7 and slope(first.scale_ext) == 2
    cell("@my.operator\ndef scale_ext(x: Tensor) -> Tensor:\n    return x")
    for held in (first.scale_ext, simulated):
        with pytest.raises(OperatorError, match="no kernel"):
            held(X)
    first.scale_ext.kernel(lambda x: x + 0)
    with pytest.raises(OperatorError, match="no gradient rule"):
        slope(first.scale_ext)


def test_a_program_keeps_the_whole_of_the_old_definition(cell):
    compiled = Program(trace(cell(scale_by(2)).scale_ext, X, name="f"))["f"]
    cell(scale_by(3))
    assert (compiled(X)[0], slope(compiled)) == (2, 2)


def test_callers_follow_a_new_definition(cell):
    grow = "@my.operator\ndef grow(x: Tensor) -> Tensor:\n    return Tensor([x.size * {}], x.dtype)"
    cell(grow.format(2))
    cell(scale_by(2))
    names = cell("""
        @my.operator
        def once(x: Tensor) -> Tensor:
            return grow(x)
        @my.operator
        def twice(x: Tensor) -> Tensor:
            return my["once"](once(x))
        twice.kernel(lambda x: np.tile(x, 4))
        @my.operator
        def same(x: Tensor) -> Tensor:
            return x
        same.kernel(lambda x: x + 0)
        @same.gradient
        def _(dout):
            return scale_ext(dout)
    """)
    stub = names.my.stubs().twice
    assert (shape(names.twice, 1), stub(X).shape, slope(names.same)) == ((4,), (8,), 2)
    cell(grow.format(3))
    cell(scale_by("by", ", by: float = 6", ", by"))
    assert (shape(names.twice, 1), slope(names.same)) == ((9,), 6)
    with pytest.raises(OperatorError, match=r"the rule gives float64\[18\]"):
        stub(X)


def test_an_attached_rule_or_gradient_reaches_a_held_stub(cell):
    stub = cell(scale_by(2)).my.stubs().scale_ext
    assert slope(stub) == 2
    cell("@scale_ext.gradient\ndef _(dout):\n    return dout * 9")
    assert slope(stub) == 9
    cell("@scale_ext.rule\ndef _(x):\n    assert x.ndim == 0\n    return x")
    with pytest.raises(OperatorError, match=r"requires x\.ndim == 0"):
        stub(X)


def test_a_source_file_may_not_define_an_operator_in_two_ways(tmp_path):
    definition = "@my.operator\ndef f(x: Tensor) -> Tensor:\n    return Tensor([{}], x.dtype)\n"
    path, head = tmp_path / "twice.py", "from opdialect import *\nmy = Dialect('my')\n"
    path.write_text(head + definition.format(1) + definition.format(2))
    with pytest.raises(DiagnosticError, match="and differently at") as raised:
        opdialect.load(path)
    assert [each.location.line for each in raised.value.diagnostics] == [3, 6]
    path.write_text(head + definition.format(1) * 2)
    assert shape(opdialect.load(path)["f"]) == (1,)


def test_outer_values_are_as_they_were(cell):
    names = cell("""
        import types
        K, SIZES, TABLE, AXES = 1, [2], {"a": [3]}, [6]
        config = types.SimpleNamespace(inner=types.SimpleNamespace(width=4))
        def helper(settings, extra=SIZES):
            return [K + 4, settings.inner.width, *extra]
        @my.operator
        def f(x: Tensor, axes: list[int] = AXES) -> Tensor:
            return Tensor([K, *SIZES, TABLE["a"][0], *helper(config), *axes], x.dtype)
        @opdialect.functor
        def padded(shape: opdialect.Shape):
            return [*shape, K]
        f.kernel(lambda x, axes: np.zeros((1, 2, 3, 5, 4, 2, 6)))
        @f.gradient
        def _(x):
            return x * K
        K, config.inner.width, TABLE["a"][0] = 9, 9, 9
        SIZES.append(9), AXES.append(9)
        def helper(settings):
            return []
    """)
    assert shape(names.f) == (1, 2, 3, 5, 4, 2, 6)
    assert names.padded((7,)) == (7, 1) and slope(names.f) == 1


def test_a_helper_may_follow_its_rule_in_a_cell_that_runs_again(cell):
    text = """
        K = {0}
        @my.operator
        def f(x: Tensor) -> Tensor:
            return Tensor(later(), x.dtype)
        def later():
            return [K, {0}]
        K = 0
    """
    assert [shape(cell(text.format(size)).f) for size in (1, 2)] == [(1, 1), (2, 2)]


def test_a_helper_may_come_in_a_later_cell(cell):
    cell("@my.operator\ndef f(x: Tensor) -> Tensor:\n    return Tensor(later(), x.dtype)")
    assert shape(cell("N = 3\ndef later():\n    return [N]").f) == (3,)


def test_each_turn_of_a_loop_has_its_own_values_and_helpers():
    my = Dialect("loop")
    for size in (1, 2, 3):
        names = [size * 10]

        @my.operator(name=f"f{size}")
        def f(x: Tensor) -> Tensor:
            return Tensor([*[names[0] for _ in x.shape], *below()], x.dtype)  # noqa: B023

        def below(fixed=size):
            return [fixed, size]  # noqa: B023

    assert [shape(each, 1) for each in my.values()] == [(10, 1, 1), (20, 2, 2), (30, 3, 3)]


def test_the_built_in_operators_cannot_be_defined_again():
    def relu(x: Tensor) -> Tensor: ...

    with pytest.raises(DiagnosticError, match="'relu' is built in"):
        opdialect.load("ms").operator(relu)
