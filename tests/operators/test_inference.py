"""Faults that other systems' shape rules have had, and the limits that keep a rule from hanging."""

import numpy as np
import pytest

import opdialect
from opdialect import Dialect, OperatorError, Tensor, TensorSpec, data_dependent, require

ms = opdialect.load("ms")
my = Dialect("my")


def f32(*shape):
    return TensorSpec(shape, "float32")


def shape_of(operator, *arguments, **keywords):
    return operator.infer(*arguments, **keywords)[0].shape


@my.operator
def window(x: Tensor, w: Tensor, stride: int = 1) -> Tensor:
    return Tensor(((x.shape[0] - w.shape[1]) // stride + 1,), x.dtype)


@my.operator
def image(x: Tensor, flip: bool = False) -> Tensor:
    doubled = [2 * size for size in x.shape[:-1]]
    require(x.ndim == 4, "'x' must have rank 4")
    return Tensor([*doubled, 3 if x.shape[0] > 1 else 5 - 2], x.dtype)


@my.operator
def selected(x: Tensor) -> Tensor:
    return Tensor((data_dependent(), x.ndim), "int64")


@my.operator
def busy(x: Tensor, turns: int, square: bool = False) -> Tensor:
    size, shape = 2, x.shape
    for _ in range(turns):
        for _ in range(turns):
            if square:
                size *= size
            else:
                shape = shape + shape
    return Tensor((size, len(shape)), x.dtype)


@my.operator
def twice(x: Tensor, y: Tensor) -> Tensor:
    return ms["concat"]([ms["add"](x, y), y], axis=-1)


@pytest.mark.parametrize("keepdim", [False, True])
def test_an_empty_list_of_axes_means_the_same_to_rule_and_kernel(keepdim):
    x = np.ones((4, 5), np.float32)
    assert shape_of(ms["sum_ext"], x, (), keepdim) == ms.stubs().sum_ext(x, (), keepdim).shape


def test_a_ceil_mode_window_must_start_inside_the_input():
    call = (np.ones((1, 1, 4, 4), np.float32), (1, 1), (2, 2), (0, 0), True)
    assert shape_of(ms["avg_pool2d"], *call) == ms.stubs().avg_pool2d(*call).shape == (1, 1, 2, 2)


def test_division_rounds_down():
    assert shape_of(window, f32(2), f32(1, 3), stride=2) == (0,)


@pytest.mark.parametrize("size", [0, 1, 7])
def test_no_run_contradicts_a_refined_shape(size):
    assert shape_of(ms["transpose"], f32(None, 6), (1, 0)) == (6, None)
    assert ms.stubs().transpose(np.ones((size, 6), np.float32), (1, 0)).shape == (6, size)


def test_an_unknown_is_no_number():
    assert shape_of(ms["tile"], f32(None, 3), (2, 1)) == (None, 3)
    assert shape_of(ms["tile"], f32("n", 3), (2, 1)) == ("2*n", 3)


def test_named_sizes_have_arithmetic():
    assert shape_of(ms["concat"], [f32("n", 4), f32(3, 4)]) == ("n+3", 4)
    assert shape_of(ms["reshape"], f32("b", 6, 4), (-1, 24)) == ("b", 24)
    assert shape_of(ms["reshape"], f32("b", "s", 8), ("b", -1)) == ("b", "8*s")


def test_the_static_part_of_a_shape_survives():
    assert shape_of(ms["reshape"], f32(None, 12), (-1, 3, 4)) == (None, 3, 4)


def test_an_unknown_is_not_wrong_but_is_still_checked():
    assert shape_of(ms["matmul_ext"], f32(2, None), f32(5, 3)) == (2, 3)
    with pytest.raises(OperatorError, match="matmul_ext"):
        ms.stubs().matmul_ext(np.ones((2, 4), np.float32), np.ones((5, 3), np.float32))


@pytest.mark.parametrize("x", [f32(4), f32(None)])
def test_a_zero_stride_names_the_stride(x):
    with pytest.raises(OperatorError, match=r"window: division by zero \(from 'stride'\)"):
        window.infer(x, f32(1, 3), stride=0)


@pytest.mark.parametrize("x", [f32(4), f32(None)])
def test_a_bad_index_names_the_tensor(x):
    with pytest.raises(OperatorError, match=r"window: index 1 is out of range .* \(from 'w'\)"):
        window.infer(x, f32())


def test_a_required_rank_is_learnt_even_for_earlier_lines():
    assert shape_of(image, TensorSpec(None, "int8")) == (None, None, None, 3)


def test_a_size_may_depend_on_the_data():
    assert shape_of(selected, f32(2, 3)) == shape_of(selected, f32("n", 3)) == (None, 2)


def test_a_rule_calls_other_operators():
    assert twice.infer(TensorSpec((2, 1), "int8"), f32(2, "n")) == (f32(2, "2*n"),)


def test_a_size_past_int64_is_refused():
    with pytest.raises(OperatorError, match="past int64"):
        ms["tile"].infer(f32(2**40), (2**40,))
    with pytest.raises(OperatorError, match="past int64"):
        busy.infer(f32(1), 1000, square=True)


@pytest.mark.parametrize(("x", "turns"), [(f32(), 2**60), (f32(None), 2**60), (f32(1), 100)])
def test_a_rule_cannot_run_for_ever(x, turns):
    with pytest.raises(OperatorError, match="would loop more than"):
        busy.infer(x, turns)


@my.operator
def counting(x: Tensor, turns: int) -> Tensor:
    total = 0
    for turn in range(turns):
        if x.shape[0] > turn:
            total += 1
    return Tensor((total, *[1 for turn in range(turns) if x.shape[0] == turn][:0]), x.dtype)


def test_a_long_loop_over_an_unknown_is_summed_up():
    assert shape_of(counting, f32(5), 200_000) == (5,)
    assert shape_of(counting, f32(None), 200_000) == (None,)


def test_remembered_calls_tell_equal_scalars_apart():
    x = TensorSpec((2,), "bool")
    dtypes = [ms["add"].infer(x, scalar)[0].dtype for scalar in (True, 1, 1.0)]
    assert dtypes == ["bool", "int64", "float32"]


def test_a_remembered_list_is_not_shared():
    ms["split"].infer(f32(4), 0, 2)[0].clear()
    assert ms["split"].infer(f32(4), 0, 2) == ([f32(2), f32(2)],)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, "'x' is missing"),
        ((f32(), True, 1), {}, "takes 2 arguments, got 3"),
        ((f32(),), {"x": f32()}, "'x' is given twice"),
        ((f32(),), {"flop": True}, "no argument 'flop'; did you mean 'flip'"),
        (("text",), {}, "'x' must be a tensor"),
        ((f32(), "yes"), {}, "'flip' must be a bool"),
    ],
)
def test_a_bad_call_names_the_operator_and_the_argument(arguments, keywords, message):
    with pytest.raises(OperatorError, match=f"^image: .*{message}"):
        image.infer(*arguments, **keywords)


def test_a_size_that_outgrows_every_number_is_forgotten_or_refused():
    my = Dialect("my")

    @my.operator
    def squares(x: Tensor, times: int) -> Tensor:
        size, bounded = x.shape[0], x.shape[0] % 3
        for _ in range(times):
            size, bounded = size * size + 1, bounded * bounded + 1
        return Tensor([size, bounded], x.dtype)

    @my.operator
    def power(x: Tensor, base: int, times: int) -> Tensor:
        return Tensor([base**times + 1], x.dtype)

    x = TensorSpec(("n",), "float32")
    assert squares.infer(x, 70)[0].shape == (None, None)
    assert [power.infer(x, base, 101)[0].shape for base in (-1, 0, 1)] == [(0,), (1,), (2,)]
    with pytest.raises(OperatorError, match="past int64"):
        power.infer(x, 2**62, 50_000)
