"""A built package under all that may watch a call in PyTorch."""

import warnings
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import opdialect
from opdialect import OperatorError


@pytest.fixture(scope="module")
def custom(built):
    return built("custom", "torch")


@pytest.fixture(scope="module")
def kit(built):
    return built("kit", "torch")


@pytest.fixture(params=["direct", "dispatcher"])
def path(request):
    """A mode that changes nothing sends every call through the dispatcher."""
    if request.param == "direct":
        yield
    else:
        with Seen():
            yield


class Seen(TorchFunctionMode):
    def __init__(self):
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.append(str(function))
        return function(*args, **(kwargs or {}))


class Dispatched(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.append(str(function))
        return function(*args, **(kwargs or {}))


def numbers(*shape, dtype=torch.float32, requires_grad=True):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype, requires_grad=requires_grad)


def model(package):
    def function(x, y):
        first, second = package.affine(package.axpy(x, y, 3.0))
        return (first + package.stack(package.rows(second))).sum() + package.row_norm(x).sum()

    return function


def same_in_torch(x, y):
    mixed = x + 3 * y
    return (2 * mixed + mixed * mixed).sum() + (x * x).mean(-1).sqrt().sum()


def assert_same_gradients(function, reference, *inputs):
    ours, theirs = function(*inputs), reference(*inputs)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs) for each in (ours, theirs)))


def test_gradients_of_lists_optionals_and_broadcasts(custom, path):
    assert_same_gradients(model(custom), same_in_torch, numbers(2, 3), numbers(1))
    x, index = numbers(4), torch.tensor([1, 1, 3])
    assert torch.autograd.grad(custom.take(x, index).sum(), x)[0].tolist() == [0, 2, 0, 1]
    assert torch.autograd.grad(custom.affine(x, x)[0].sum(), x)[0].tolist() == [3] * 4
    assert torch.autograd.grad(custom.rows(x)[1], x)[0].tolist() == [0, 1, 0, 0]


def test_gradcheck_of_a_rule_and_of_a_body(custom, kit, path):
    x, y = numbers(2, 3, dtype=torch.float64), numbers(3, 2, dtype=torch.float64)
    for function in (lambda x, y: custom.axpy(x, y.T, 0.5), lambda x, y: kit.twice_leaky(x @ y)):
        assert gradcheck(function, (x, y)) and gradgradcheck(function, (x, y))


def test_a_promoted_argument_gets_a_gradient_of_its_own_dtype(custom, path):
    x, y = numbers(3), numbers(3, dtype=torch.float64)
    for function in (custom.axpy, torch.ops.my.axpy):
        dx, dy = torch.autograd.grad(function(x, y, 2.0).sum(), (x, y))
        assert (dx.dtype, dy.dtype, dy.tolist()) == (x.dtype, y.dtype, [2, 2, 2])


def test_what_has_no_gradient(custom, path):
    x = numbers(3)
    assert not custom.positives(x).requires_grad
    with pytest.raises(OperatorError, match=r"ungraded.* has no gradient rule"):
        custom.ungraded(x).sum().backward()
    with torch.no_grad():
        assert not custom.axpy(x, x).requires_grad


def test_forward_mode_is_an_error(custom):
    x = numbers(3, requires_grad=False)
    with pytest.raises(OperatorError, match="forward"):
        torch.func.jvp(lambda x: custom.axpy(x, x), (x,), (x,))
    with forward_ad.dual_level(), pytest.raises(OperatorError, match="forward"):
        custom.axpy(forward_ad.make_dual(x, x), x)


def test_a_node_saves_only_what_its_rule_reads(custom, path):
    x, y = numbers(3) * 1, numbers(3) * 1
    total, norm = custom.axpy(x, y).sum(), custom.row_norm(y)
    x.add_(1)
    total.backward(retain_graph=True)
    with torch.no_grad():
        custom.scale_(y, 2.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        norm.backward()
    norm = custom.row_norm(numbers(3))
    norm.backward()
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        norm.backward()


def test_writes_under_autograd(custom, path):
    def ours(x):
        doubled = x * 2
        custom.scale_(doubled[1:], 3.0)
        return custom.scale_(doubled, 0.5).square().sum()

    scales = torch.tensor([1, 3, 3])
    assert_same_gradients(ours, lambda x: (x * scales).square().sum(), numbers(3))
    with pytest.raises(OperatorError, match="leaf"):
        custom.scale_(numbers(3), 2.0)
    with pytest.raises(OperatorError, match="some of its elements share memory"):
        custom.scale_(torch.ones(1).expand(3), 2.0)


def test_inference_mode(custom):
    x = numbers(3)
    with torch.inference_mode():
        made = custom.scale_(custom.axpy(x, x), 0.5)
    assert made.is_inference() and torch.equal(made, x)
    with pytest.raises(RuntimeError, match="Inplace update to inference tensor"):
        custom.scale_(made, 2.0)
    assert torch.equal(made, x)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(custom, use_reentrant):
    x, y = numbers(2, 3), numbers(1)
    checkpoint(model(custom), x, y, use_reentrant=use_reentrant).backward()
    torch.testing.assert_close((x.grad, y.grad), torch.autograd.grad(same_in_torch(x, y), (x, y)))


def test_functional_transforms(custom, kit):
    x, y = numbers(4, 2, 3, requires_grad=False), numbers(1, requires_grad=False)
    with warnings.catch_warnings(action="error"):
        ours, theirs = (
            torch.vmap(torch.func.grad(each), (0, None))(x, y)
            for each in (model(custom), same_in_torch)
        )
    torch.testing.assert_close(ours, theirs)
    slopes = torch.func.grad(lambda x: kit.leaky(x).sum())(x)
    assert torch.equal(slopes, torch.where(x > 0, 1, 0.25))


def test_whatever_watches_sees_the_call(custom):
    x = numbers(3, requires_grad=False)
    for mode in (Seen(), Dispatched()):
        with mode:
            custom.axpy(x, x)
        assert "my.axpy.default" in mode.names
    with torch.profiler.profile() as profile:
        custom.axpy(x, x)
    assert "my::axpy" in [event.name for event in profile.events()]
    mine = x.as_subclass(type("Mine", (torch.Tensor,), {}))
    assert type(custom.axpy(mine, x)) is type(mine)
    with torch.autocast("cpu"):
        assert torch.equal(custom.axpy(x, x), 2 * x)


def test_tensors_that_are_not_plain_memory(custom):
    x = numbers(3, requires_grad=False)
    assert torch.equal(custom.axpy(x, torch._neg_view(x), 2.0), -x)
    assert custom.axpy(x.to("meta"), x.to("meta")).is_meta
    with pytest.raises((OperatorError, NotImplementedError)):
        custom.axpy(x.to_sparse(), x)
    with pytest.raises(OperatorError, match="dtype"):
        custom.top_k(x.to(torch.float8_e5m2))
    x.untyped_storage().resize_(0)
    with pytest.raises(OperatorError, match="its storage has been freed"):
        custom.axpy(x, x)


def test_the_operator_in_the_dispatcher(custom):
    x = numbers(2, 3)
    assert torch.ops.my.full([2], 7, torch.uint8).tolist() == [7, 7]
    for name, arguments in {
        "axpy": (x, numbers(1), 0.5),
        "affine": (x, None),
        "stack": ([x, x],),
        "rows": (x,),
        "scale_": (x.detach().clone(), 2.0),
        "full": ([2, 3], 1.5, torch.float32),
    }.items():
        torch.library.opcheck(getattr(torch.ops.my, name), arguments)


def test_one_mistake_has_the_same_words_on_every_path(custom):
    x, words = numbers(2, 3), r"^axpy: 'y' must fit \(2, 3\), got \(3,\)$"
    for function in (custom.axpy, torch.ops.my.axpy):
        for tensor in (x, x.detach(), x.to("meta")):
            with pytest.raises(OperatorError, match=words):
                function(tensor, tensor[0], 1.0)


def test_compiling_once_for_all_sizes(custom):
    def function(x, y):
        doubled = custom.scale_(custom.axpy(x, y, 3.0), 2.0)
        return custom.affine(doubled)[1].sum()

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in [(2, 3), (5, 7)]:
            inputs = numbers(*shape), numbers(*shape) * 2
            assert_same_gradients(compiled, lambda x, y: (2 * x + 6 * y).square().sum(), *inputs)


def test_a_later_definition_takes_the_name_in_the_dispatcher(kit):
    x = numbers(3)
    library = opdialect.load(Path(__file__).with_name("sources") / "kit.py")
    expected = torch.where(x > 0, x, x / 4)
    for function in (library.torch().leaky, torch.ops.kit.leaky, kit.leaky):
        assert torch.equal(function(x, 0.25), expected)
