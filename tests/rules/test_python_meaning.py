"""A rule gives what Python would, or is refused."""

import functools

import pytest

from opdialect import DiagnosticError, Dialect, Number, Tensor, TensorSpec, promote

RANKS = {10, 2}


def same(items):
    return items


def grow(items):
    items += [2]


def lazily(size):
    return [size]
    yield


def returned_by_a_helper(x: Tensor) -> Tensor:
    first = [1]
    second = same(first)
    first.append(2)
    return Tensor(second, x.dtype)


def extended_by_a_helper(x: Tensor) -> Tensor:
    sizes = [1]
    grow(sizes)
    return Tensor(sizes, x.dtype)


def appended_to_a_list(x: Tensor) -> Tensor:
    sizes, rows = [1], []
    rows.append(sizes)
    sizes.append(2)
    return Tensor(rows[0], x.dtype)


def repeated_in_a_list(x: Tensor) -> Tensor:
    sizes = [1]
    rows = [sizes for _ in x.shape]
    sizes.append(2)
    return Tensor(rows[0], x.dtype)


def extended_as_an_element(x: Tensor) -> Tensor:
    rows = [[1]]
    for row in rows:
        row += [2]
    return Tensor(rows[0], x.dtype)


def from_a_generator(x: Tensor) -> Tensor:
    return Tensor(list(lazily(1)), x.dtype)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (returned_by_a_helper, "'first' is a tuple or is shared"),
        (extended_by_a_helper, "'items' is a tuple or is shared"),
        (appended_to_a_list, "'sizes' is a tuple or is shared"),
        (repeated_in_a_list, "'sizes' is a tuple or is shared"),
        (extended_as_an_element, "'row' is a list inside a list"),
        (from_a_generator, "cannot use 'yield'"),
    ],
)
def test_what_a_region_cannot_follow_is_refused(rule, message):
    with pytest.raises(DiagnosticError, match=message):
        Dialect("my").operator(rule).infer(TensorSpec((2,), "int8"))


def padded(function):
    @functools.wraps(function)
    def wrapper(size, by=5):
        return function(size) + by

    return wrapper


@padded
def doubled(size, by=1):
    return 2 * size


def computes(x: Tensor, a: Number) -> Tensor:
    sizes = [RANKS == {2, 10}]  # noqa: SIM300
    grown = same(list(sizes))
    sizes.append(doubled(1))
    return Tensor([*sizes, *grown, int(a + 1) % 2, isinstance(a * a, int)], promote(x.dtype, -a))


@pytest.mark.parametrize("number", [True, 3, 2**31, 0.5])
def test_numbers_sets_and_decorated_helpers_mean_what_they_do_in_python(number):
    expected = computes(Tensor((), "int8"), number)
    found = Dialect("my").operator(computes).infer(TensorSpec((), "int8"), number)
    assert found == (TensorSpec(expected.shape, expected.dtype),)
