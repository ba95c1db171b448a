"""What a kernel gets and gives, alike on NumPy and on PyTorch."""

import inspect
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
import torch

from opdialect import OperatorError

X = np.arange(6, dtype="float32").reshape(2, 3) - 2
HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


class NumPy:
    name = "numpy"
    tensor = staticmethod(np.array)
    array = staticmethod(np.asarray)

    def address(self, tensor):
        return tensor.ctypes.data

    @contextmanager
    def threads(self, count):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OMP_NUM_THREADS", str(count))
            yield


class PyTorch:
    name = "torch"

    def tensor(self, array):
        if array.dtype == ml_dtypes.bfloat16:
            return torch.tensor(array.view("int16")).view(torch.bfloat16)
        return torch.tensor(array)

    def array(self, tensor):
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return tensor.numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    @contextmanager
    def threads(self, count):
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        yield
        torch.set_num_threads(before)


@pytest.fixture(scope="module", params=[NumPy, PyTorch])
def host(request):
    return request.param()


@pytest.fixture(scope="module")
def custom(host, built):
    return built("custom", host.name)


@pytest.fixture(scope="module")
def kit(host, built):
    return built("kit", host.name)


def test_promotion_a_view_and_a_number_for_a_tensor(host, custom):
    ints, doubles = host.tensor(X.astype("int32")), host.tensor(X.astype("float64"))
    result = host.array(custom.axpy(ints.T, doubles.T, 0.5))
    assert result.dtype == "float64" and result.tolist() == (1.5 * X.T).tolist()
    result = host.array(custom.axpy(host.tensor(X), 3, alpha=2))
    assert result.dtype == "float32" and result.tolist() == (X + 6).tolist()


def test_optionals_lists_and_several_results(host, custom):
    x = host.tensor(X)
    assert [each.tolist() for each in custom.affine(x)] == [(2 * X).tolist(), (X * X).tolist()]
    assert custom.affine(bias=x, x=x)[0].tolist() == (3 * X).tolist()
    rows = custom.rows(x)
    assert type(rows) is list and custom.stack(rows).tolist() == X.tolist()
    assert custom.stack([x] * 40).shape == (40, 2, 3)


def test_arguments_that_are_no_tensors(host, custom):
    assert host.array(custom.full((2,), 7, "uint8")).tobytes() == b"\7\7"
    assert custom.full([1], 0.5).tolist() == [0.5]
    assert custom.keywords(1, 2, 3, 4, 5, 6, self=7).tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert custom.powered(9, 1.5).shape == (27,)
    assert custom.spelled("aé").shape == (97, 195, 169)
    text, low, least = custom.literals()
    assert bytes(text.tolist()).decode() == 'a", b\\\né??/\0'
    assert (low.item(), least.item()) == (-np.inf, -(2**63))


def test_a_size_that_the_kernel_decides(host, custom):
    for shift in (0, 1, 0, -9, 0):
        assert custom.positives(host.tensor(X + shift)).tolist() == [*(X + shift)[X + shift > 0]]


def test_writes_reach_the_caller_also_through_a_view(host, custom):
    target, other = host.tensor(X), host.tensor(-X)
    assert custom.scale_(target, 3.0) is target and target.tolist() == (3 * X).tolist()
    custom.scale_(target[:, 1], 0.0)
    assert target.tolist() == (3 * X * [1, 0, 1]).tolist()
    assert custom.swap_scaled(other.T, target.T, 1.0) is None and target.tolist() == (-X).tolist()
    assert custom.store_row(target, other[0], 1).item() == host.address(target)


def test_an_input_that_overlaps_a_written_one_is_read_as_it_was(host, kit):
    x = host.tensor(np.ones((4, 1), "float32"))
    kit.add_(x[1:], x[:-1])
    assert x.tolist() == [[1], [2], [2], [2]]


def test_remembered_calls_give_what_new_ones_give(host, custom):
    """More signatures than a stub has room for, so that its plans are replaced as well."""
    random = np.random.default_rng(0)
    for size, alpha, is_double in random.integers(0, [150, 3, 2], (4000, 3)).tolist():
        x = random.integers(0, 9, size).astype("float64" if is_double else "float32")
        result = host.array(custom.axpy(host.tensor(x), host.tensor(x), alpha))
        assert result.dtype == x.dtype and (result == x * (1 + alpha)).all()


def test_threads_share_a_stub(host, custom):
    def work(number):
        x = host.tensor(np.full(40_000, number, "float32"))
        return all((custom.axpy(x, x) == 2 * number).all() for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_calls_leak_no_references(host, custom):
    x = host.tensor(X)
    view = x.T
    before = sys.getrefcount(x), sys.getrefcount(view)
    for _ in range(3):
        custom.stack([x, x]), custom.scale_(view, 1.0), custom.scale_(x, 1.0), custom.rows(x)
    assert (sys.getrefcount(x), sys.getrefcount(view)) == before
    result = custom.axpy(x, x)
    assert sys.getrefcount(result) == 2


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("axpy", (X, X[0]), r"^axpy: 'y' must fit \(2, 3\), got \(3,\)$"),
        ("axpy", (X, X, True), "^axpy: 'alpha' must be a float, got True$"),
        ("axpy", (X.astype("float16"), 70000), "'y' is 70000, which float16 cannot hold"),
        ("powered", (-8.0, 0.5), "-8 to the power 0.5 is no finite float"),
        ("ungraded", (X, "cpy"), "must be one of 'copy', 'fail', got 'cpy'; did you mean 'copy'"),
        ("ungraded", (X, "fail"), "^ungraded: the kernel was told to fail$"),
        ("full", ((2,), 300, "uint8"), "reads 300 as a type that cannot hold it"),
        ("full", ((2,), 1, "int8"), "the kernel has no code for int8"),
        ("full", ((-1,), 1), "'shape' must be between 0 and"),
        ("full", ((2**40, 2**40), 1), "is too large"),
    ],
)
def test_refusals(host, custom, name, arguments, message):
    arguments = [host.tensor(each) if isinstance(each, np.ndarray) else each for each in arguments]
    for _ in range(3):
        with pytest.raises(OperatorError, match=message):
            getattr(custom, name)(*arguments)


def test_a_function_is_like_any_other(host, custom):
    x = host.tensor(X)
    for arguments, keywords in [
        ((), {}),
        ((x, x, 1, 1), {}),
        ((x, x), {"x": x}),
        ((x, x), {"z": 1}),
    ]:
        with pytest.raises(TypeError, match=r"axpy\(\)"):
            custom.axpy(*arguments, **keywords)
    parameters = inspect.signature(custom.axpy).parameters
    assert parameters["x"].annotation is type(x) and parameters["alpha"].default == 1.0
    assert custom.axpy.__doc__.startswith("x + alpha * y")
    assert pickle.loads(pickle.dumps(custom.axpy)) is custom.axpy


@pytest.mark.parametrize("dtype", HALVES)
def test_half_floats_convert_as_numpy_does(host, kit, dtype):
    every = np.arange(2**16, dtype="uint16").view(HALVES[dtype])
    with np.errstate(all="ignore"):
        wide = every.astype("float32")
        np.testing.assert_array_equal(host.array(kit.convert(host.tensor(every), "float32")), wide)
        ordered = np.sort(wide[np.isfinite(wide)]).astype("float64")
        ties = ((ordered[1:] + ordered[:-1]) / 2).astype("float32")
        near = [np.nextafter(ties, np.float32(way)) for way in (np.inf, -np.inf)]
        values = np.concatenate([wide, ties, *near, np.float32([65519.9, 65520, 3.4e38, 1e-45])])
        expected = values.astype(HALVES[dtype])
    narrowed = host.array(kit.convert(host.tensor(values), dtype))
    is_number = ~np.isnan(values)
    assert narrowed[is_number].tobytes() == expected[is_number].tobytes()
    assert np.isnan(narrowed[~is_number].astype("float32")).all()


@pytest.mark.parametrize("dtype", HALVES)
def test_half_floats_round_a_double_once_and_know_their_limits(host, kit, dtype):
    info = ml_dtypes.finfo(dtype)
    step = float(info.eps)
    values = np.array([1 + step / 2 + 1e-12, 1 + step / 2, -1 - 1.5 * step + 1e-12, 1e300, 1e-300])
    assert kit.convert(host.tensor(values), dtype).tolist() == [1 + step, 1, -1 - step, np.inf, 0]
    limits = [info.min, info.smallest_normal, info.smallest_subnormal, info.max, info.eps]
    assert kit.limits(dtype).tolist() == [*map(float, limits)]
    assert kit.leaky(host.tensor(X.astype(HALVES[dtype])))[0].tolist() == [-0.5, -0.25, 0]


@pytest.mark.parametrize(("count", "grain", "threads"), [(1001, 10, 3), (25, 10, 2), (19, 10, 1)])
def test_parallel_for_takes_each_index_once(host, kit, count, grain, threads):
    with host.threads(3):
        takers, visits = kit.threads_of(count, grain)
        with pytest.raises(OperatorError, match="threads_of: the loop was told to fail"):
            kit.threads_of(count, grain, fail_at=count - 1)
    assert visits.tolist() == [1] * count and len({*takers.tolist()}) == threads
    assert kit.threads_of(0, grain)[0].shape == (0,)


def test_workspace(host, kit):
    assert kit.reverse(host.tensor(X[0])).tolist() == [0, -1, -2]
    assert kit.reverse(host.tensor(X[0, :0])).tolist() == []


def test_a_strided_argument_is_not_copied(host, kit):
    x = host.tensor(X)
    for view, strides in [(x, [3, 1]), (x.T, [1, 3]), (x[:, ::2], [3, 2]), (x, [3, 1])] * 3:
        copy, facts = kit.layout(view)
        assert copy.tolist() == view.tolist() and facts.tolist() == [*strides, host.address(x)]
    kit.add_(x[:, ::2], host.tensor(X[:, 1:]).T)
    assert x.tolist() == [[-3, -1, 2], [1, 2, 6]]


def test_the_kernel_of_a_view_gets_contiguous_memory(host, kit):
    assert kit.flat(host.tensor(X).T).tolist() == X.T.ravel().tolist()


def test_a_composite_without_a_kernel_runs_its_body(host, kit):
    assert kit.twice_leaky(host.tensor(X))[0].tolist() == [-0.125, -0.0625, 0]


def test_a_public_name_chooses_among_kernels(host, kit):
    assert host.array(kit.functional.typed(host.tensor(X), "float64")).dtype == "float64"
    assert host.array(kit.functional.typed(dtype="float16"))[2] == 2**-24
