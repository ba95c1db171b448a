import inspect
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opdialect
from opdialect import Dialect, OperatorError, Tensor, TensorSpec
from opdialect.runtime.source import execute

ms = opdialect.load("ms")
functional = ms.stubs().functional
X = np.array([[1.0, 5.0, 2.0], [4.0, 0.0, 3.0]], "float32")


def scales():
    my = Dialect("scales")

    @my.composite
    def by_tensor(x: Tensor, by: Tensor) -> Tensor:
        return x * by

    @my.composite
    def by_number(x: Tensor, by: float, shift: float = 0.0) -> Tensor:
        return x * by + shift

    @my.composite
    def by_each(x: Tensor, factors: list[int]) -> Tensor:
        for factor in factors:
            x = x * factor
        return -x

    options = {"keyword_only": "shift", "variadic": "factors", "aliases": ["times"]}
    my.overload("scale", by_tensor, by_number, by_each, **options)
    return my


def written(library):
    return execute(opdialect.emit(library.module(), "python"), "written", {})["functional"]


def stored(library, folder):
    opdialect.write(library.module(), folder / "stored.mlir")
    return opdialect.load(folder / "stored.mlir").stubs().functional


@pytest.fixture(params=["library", "written", "stored"])
def public(request, tmp_path):
    my = scales()
    if request.param == "library":
        return my.stubs().functional
    return written(my) if request.param == "written" else stored(my, tmp_path)


def test_the_first_that_fits_wins(public):
    for found, expected in [
        (public.scale(X, X), X * X),
        (public.scale(X, 2), X * 2),
        (public.scale(by=2.0, x=X, shift=1), X * 2 + 1),
        (public.times(X, np.float32(3)), X * 3),
        (public.scale(X, [2]), X * -2),
        (public.scale(X, 2, 3), X * -6),
        (public.scale(X, *[1] * 9), -X),
    ]:
        np.testing.assert_array_equal(found, expected)


def test_a_call_that_fits_none_lists_each_signature(public):
    with pytest.raises(OperatorError) as refusal:
        public.scale(X, 0.5, 1.0)
    assert str(refusal.value).splitlines() == [
        "scale: no overload takes (tensor, float, float)",
        "  by_tensor(x: tensor, by: tensor)",
        "    takes at most 2 positional arguments, got 3",
        "  by_number(x: tensor, by: int | float, *, shift: int | float = 0.0)",
        "    takes at most 2 positional arguments, got 3",
        "  by_each(x: tensor, *factors: list<int>)",
        "    'factors' cannot be list<float>",
    ]


def test_ms_has_mindspores_names():
    assert functional.max(X) == 5
    np.testing.assert_array_equal(functional.max(X, 1), [[5, 4], [1, 0]])
    np.testing.assert_array_equal(functional.max(X, X[::-1]), np.maximum(X, X[::-1]))
    np.testing.assert_array_equal(functional.clip(X, max=2), X.clip(max=2))
    np.testing.assert_array_equal(functional.div(X, 2, rounding_mode="floor"), X // 2)
    assert functional.reshape(X, 3, -1).shape == functional.reshape(X, (3, 2)).shape == (3, 2)
    assert [each.name for each in ms.overloads["max"]] == ["max", "max_dim", "maximum"]
    assert functional.add is ms.stubs().add_ext


def test_grad_and_trace_choose_alike():
    def function(x):
        return functional.max(functional.div(x, x.shape[0]), 1)[0].sum()

    np.testing.assert_array_equal(opdialect.grad(function)(X)[0], [[0, 0.5, 0], [0.5, 0, 0]])
    module = opdialect.trace(function, TensorSpec(("n", 3), "float32"))
    assert "ms.max_dim" in str(module) and "ms.divs" in str(module)
    assert opdialect.Program(module)["function"](X) == function(X)


def test_a_held_function_follows_a_new_declaration():
    my = scales()
    scale = my.stubs().functional.scale
    my.overload("scale", my["by_each"], ms["mul"])
    np.testing.assert_array_equal(scale(X, 2), X * 2)
    np.testing.assert_array_equal(written(my).scale(X, 2), X * 2)
    assert "times" not in my.overloads


def test_pickling():
    assert pickle.loads(pickle.dumps(functional.max))(X) == 5
    assert (pickle.loads(pickle.dumps(scales().stubs().functional.scale))(X, 2) == X * 2).all()


def test_a_kernel_for_another_operator_leaves_a_held_function_picklable():
    held, ops = functional.max, ms.stubs()
    assert ops.neg(X[0, 0]) == -1
    ops.set_kernel("neg", np.negative)
    try:
        assert pickle.loads(pickle.dumps(held))(X) == 5
    finally:
        ops.set_kernel("neg", None)


def test_an_overload_may_have_no_arguments():
    my = scales()

    @my.operator
    def unit() -> Tensor:
        return Tensor((), "float32")

    unit.kernel(lambda: np.float32(1))
    my.overload("factor", unit, my["by_number"])
    for public in (my.stubs().functional, written(my)):
        assert public.factor() == 1 and (public.factor(X, 2) == X * 2).all()


def test_an_overload_that_is_never_chosen_is_a_warning():
    my = scales()
    my.overload("times", ms["mul"], my["by_tensor"], aliases=())
    my.overload("scale", my["by_number"], my["by_number"])
    with pytest.warns(UserWarning, match="test_overloads.py.*'by_number' can never be chosen"):
        _ = my.stubs().functional.scale
    with warnings.catch_warnings(action="error"):
        _ = my.stubs().functional.times  # `by=` still reaches the second.


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["a b", ms["mul"]], {}, "a public name is a Python identifier"),
        (["f"], {}, "give the operators"),
        (["f", np.add], {}, "give the operators"),
        (["f", ms["mul"]], {"keyword_only": ["othr"]}, "did you mean 'other'"),
        (["f", ms["mul"]], {"variadic": "other"}, "'other' of 'mul' is no list"),
    ],
)
def test_mistakes(arguments, options, message):
    my = Dialect("mistaken")
    with pytest.raises(opdialect.DiagnosticError, match=message):
        my.overload(*arguments, **options)
        _ = my.stubs().functional.f


VALUES = st.sampled_from([X, 1, 0.5, True, None, "floor", (1, 2), [X], [], np.int64(1), {}])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(["max", "div", "clamp", "where", "reshape", "split", "scatter_"]),
    values=st.lists(VALUES, max_size=4),
    keywords=st.dictionaries(st.sampled_from(["dim", "max", "rounding_mode", "other"]), VALUES),
)
def test_the_spelled_tests_decide_as_the_general_choice(name, values, keywords):
    function = inspect.unwrap(getattr(functional, name))
    scope = dict(function.__globals__)
    choice = scope[f"_{name}_choice"]
    names = {stub: key for key, stub in scope.items() if key.endswith("_stub")}
    for key in names.values():
        scope[key] = lambda *arguments, key=key: (key, repr(arguments))
    general = type(choice)(name, *[(scope[names[s]], each) for s, each in choice.candidates])
    spelled = type(function)(function.__code__, scope | {f"_{name}_choice": general})
    spelled.__defaults__ = function.__defaults__

    def outcome(call):
        try:
            return call()
        except OperatorError as error:
            return str(error)

    expected = outcome(lambda: general.call((X, *values), keywords))
    assert outcome(lambda: spelled(X, *values, **keywords)) == expected
