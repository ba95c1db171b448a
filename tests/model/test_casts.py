"""Every cast that a definition declares works in a stub, in `infer`, traced and stored."""

from typing import Annotated

import numpy as np
import pytest

import opdialect
from opdialect import Constraint, Number, OperatorError, Tensor, Unsigned

Ints, Floats, Tensors = tuple[int, ...], tuple[float, ...], tuple[Tensor, ...]
X = np.ones(2, "float32")

CASTS = [
    (Tensor, "number", 2, np.array(2)),
    (Tensor, "number", True, np.array(True)),
    (Tensor, "float", 0.5, np.array(0.5, "float32")),
    (Tensor, "float", 2, np.array(2, "float32")),
    (Tensor, "int", -2, np.array(-2)),
    (Tensor, "unsigned", 2, np.array(2)),
    (Tensor, "bool", True, np.array(True)),
    (Tensor, "bool", np.True_, np.array(True)),
    (Tensor, "list[int]", [1, 2], np.array([1, 2])),
    (Tensor, "tuple[int]", (1, 2), np.array([1, 2])),
    (Tensor, "list[int]", [], np.array([], "int64")),
    (Tensor, "list[float]", [0.5], np.array([0.5], "float32")),
    (Tensor, "tuple[bool]", (True,), np.array([True])),
    (Tensor | None, "float", 0.5, np.array(0.5, "float32")),
    (Tensors, "list[tensor]", [X], (X,)),
    (int, "tensor", np.array([3]), 3),
    (int, "bool", True, 1),
    (int, "float", 3.0, 3),
    (int, "list[int]", [3], 3),
    (Unsigned, "number", 3.0, 3),
    (float, "tensor", np.array(0.5), 0.5),
    (float, "int", 10**30, 1e30),
    (float, "bool", True, 1.0),
    (Number, "tensor", np.array(3), 3),
    (bool, "int", 2, True),
    (bool, "float", 0.0, False),
    (bool, "number", 1, True),
    (bool, "tensor", np.array(True), True),
    (Ints, "int", 3, (3,)),
    (Ints, "list[int]", [3], (3,)),
    (Ints, "list[bool]", [True], (1,)),
    (Ints, "tensor", np.array([1, 2]), (1, 2)),
    (Floats, "float", 0.5, (0.5,)),
    (Floats, "tensor", np.array([0.5]), (0.5,)),
    (tuple[str, ...], "string", "a", ("a",)),
]


def recording(kind, cast):
    """An operator with one such argument, and the list of what its kernel gets for it."""
    my, seen = opdialect.Dialect("casts"), []

    def take(x, value):
        return x

    annotation = Annotated[kind, Constraint(casts=(cast,))]
    take.__annotations__ = {"x": Tensor, "value": annotation, "return": Tensor}
    operator = my.operator(take)
    operator.kernel(lambda x, value: seen.append(value) or x.copy())
    return operator, seen


@pytest.mark.parametrize(("kind", "cast", "given", "expected"), CASTS)
def test_a_declared_cast_works(kind, cast, given, expected):
    take, seen = recording(kind, cast)
    take(X, given)
    assert take.infer(X, given)[0].shape == (2,)

    def main(x):
        return take(x, given)

    module = opdialect.trace(main, X)
    module.verify()
    opdialect.Program(module)["main"](X)
    assert [*map(repr, seen)] == [repr(expected)] * 2


@pytest.mark.parametrize(
    ("cast", "given", "expected"), [("tensor", X, (X,)), ("number", [X, 2], (X, np.array(2)))]
)
def test_the_casts_of_a_tensor_list(cast, given, expected):
    take, seen = recording(Tensors, cast)
    take(X, given)
    assert take.infer(X, given)[0].shape == (2,)
    assert repr(seen) == repr([expected])


@pytest.mark.parametrize(
    ("kind", "cast", "given", "message"),
    [
        (Tensor, "bool", 2, "a tensor or a bool"),
        (Tensor, "float", True, "a tensor or a float"),
        (Tensor, "int", 0.5, "a tensor or an int"),
        (Tensor, "unsigned", -1, "a tensor or an int of 0 or more"),
        (Tensor, "list[int]", 1, "a tensor"),
        (Tensor, "list[int]", [0.5], "an int"),
        (int, "float", 2.5, "a whole number"),
        (float, "int", 10**400, "within the range of float64"),
    ],
)
def test_what_no_cast_allows_is_refused(kind, cast, given, message):
    take, _ = recording(kind, cast)
    for call in (take, take.infer):
        with pytest.raises(OperatorError, match=f"'value' must be {message}, got"):
            call(X, given)


def test_a_listed_number_does_not_overflow():
    take, _ = recording(Tensor, "list[float]")
    with pytest.raises(OperatorError, match="which float32 cannot hold"):
        take(X, [1e300])


def test_the_librarys_casts_from_float_and_bool():
    ops = opdialect.load("ms").stubs()
    assert ops.lerp(X, X * 3, 0.25).tolist() == [1.5, 1.5]
    assert ops.logical_and(X > 0, True).tolist() == [True, True]
    assert ops.logical_xor(True, X).tolist() == [False, False]
