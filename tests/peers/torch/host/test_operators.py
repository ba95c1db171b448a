"""`library.torch()` under each of PyTorch's modes and transforms."""

import io
import warnings

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from opdialect import OperatorError
from tests.peers.torch.host.definitions import my

ops = my.torch()


def rms_norm(x, gamma):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gamma


def leaky_gate(x, gate):
    return x * torch.nn.functional.leaky_relu(gate, 0.1)


def nested(x, gamma):
    return leaky_gate(rms_norm(x, gamma), x / (x.abs() + 1)) + torch.arange(x.shape[-1])


def scale_each(x, y):
    (first, second), _ = ops.scale_each([x, y], y[0])
    return first + second


PAIRS = {
    "NumPy kernel": (ops.leaky_gate, leaky_gate),
    "body": (ops.rms_norm, rms_norm),
    "torch kernel": (lambda x, y: ops.softsign(x * y), lambda x, y: x * y / ((x * y).abs() + 1)),
    "nested": (ops.nested, nested),
    "in place": (lambda x, y: ops.add_square(x * y, x), lambda x, y: (x * y) ** 2 + x * x),
    "kernel's view": (lambda x, y: ops.even_rows(x * y) * 2, lambda x, y: (x * y)[::2] * 2),
    "body's view": (lambda x, y: ops.first_column(x * y) * 2, lambda x, y: (x * y)[:, 0] * 2),
    "lists": (scale_each, lambda x, y: (x + y) * y[0]),
}
pairs = pytest.mark.parametrize(("ours", "theirs"), PAIRS.values(), ids=PAIRS)


def inputs(*shape, dtype=torch.float64, grad=False):
    torch.manual_seed(0)
    return [torch.randn(each, dtype=dtype, requires_grad=grad) for each in (shape, shape[-1:])]


def gradients(function, arguments):
    return torch.autograd.grad(function(*arguments).sin().sum(), arguments)


def summed(function):
    return lambda *arguments: function(*arguments).sin().sum()


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


@pairs
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.profiler.profile])
def test_values(ours, theirs, mode):
    arguments = inputs(5, 4)
    with mode():
        assert_close(ours(*arguments), theirs(*arguments))


@pairs
def test_gradients(ours, theirs):
    arguments = inputs(3, 2, grad=True)
    assert torch.autograd.gradcheck(ours, arguments, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(ours, arguments)
    kept = gradients(lambda *each: checkpoint(ours, *each, use_reentrant=False), arguments)
    assert_close(kept, gradients(theirs, arguments))


@pairs
def test_transforms(ours, theirs):
    x, y = inputs(2, 3, 4)
    grad, vmap = torch.func.grad, torch.vmap
    transforms = [
        lambda f: grad(summed(f), (0, 1))(x[0], y),
        lambda f: grad(summed(grad(summed(f))))(x[0], y),
        lambda f: vmap(f, (1, None))(x, y),
        lambda f: vmap(grad(summed(f), 1), (0, None))(x, y),
        lambda f: grad(summed(vmap(f, (0, None))))(x, y),
        lambda f: torch.func.jacrev(f)(x[0], y),
        lambda f: vmap(f, (0, None))(x[:0], y),
    ]
    with warnings.catch_warnings(action="error"):
        for transform in transforms:
            assert_close(transform(ours), transform(theirs))


@pairs
def test_forward_mode_is_refused(ours, theirs):
    x, y = inputs(3, 4)
    with pytest.raises(OperatorError, match="forward-mode"):
        torch.func.jvp(ours, (x, y), (x, y))
    with forward_ad.dual_level(), pytest.raises(OperatorError, match="forward-mode"):
        ours(forward_ad.make_dual(x, x), y)


@pytest.mark.parametrize("name", PAIRS)
def test_compile(name):
    ours, theirs = PAIRS[name]
    torch._dynamo.reset()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ours, backend=counter, fullgraph=True, dynamic=True)
    for shape in ((5, 4), (7, 3)):
        counter.frame_count = 0
        arguments = inputs(*shape, grad=True)
        assert_close(compiled(*arguments), theirs(*arguments))
        assert_close(gradients(compiled, arguments), gradients(theirs, arguments))
    # Only the kernel knows the strides of its view, and it needs real sizes.
    assert counter.frame_count == (1 if name == "kernel's view" else 0), "compiled again"


@pairs
@pytest.mark.parametrize("strict", [False, True])
def test_export(ours, theirs, strict):
    rows, columns = torch.export.Dim("rows", min=3), torch.export.Dim("columns")
    sizes = {"arguments": ({0: rows, 1: columns}, {0: columns})}
    program = torch.export.export(
        Model(ours), (*inputs(5, 4),), dynamic_shapes=sizes, strict=strict
    )
    assert "torch.ops.hosted." in program.graph_module.code
    torch.export.save(program, file := io.BytesIO())
    arguments = inputs(8, 3)
    assert_close(torch.export.load(file).module()(*arguments), theirs(*arguments))


def opcheck_calls():
    x, y = inputs(5, 4, grad=True)
    yield "leaky_gate", (x, y, 0.3)
    yield "rms_norm", (x, y)
    yield "softsign", (x.t(),)
    yield "add_square", (x.detach().clone(), x.detach())
    yield "write_rows", (torch.zeros(6, 4), torch.ones(2, 4), torch.tensor([4, 1]))
    yield "even_rows", (x,)
    yield "first_column", (x,)
    yield "scale_each", ([x, y], y[0].detach())
    yield "resize", (x, [2, 3], 1, torch.float32)
    yield "positives", (x.detach(),)


@pytest.mark.parametrize(("name", "arguments"), [*opcheck_calls()])
def test_opcheck(name, arguments):
    outcome = torch.library.opcheck(getattr(torch.ops.hosted, name).default, arguments)
    assert {*outcome.values()} == {"SUCCESS"}


def test_autocast_leaves_the_dtypes_to_the_rule():
    x, y = inputs(4, 4, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        half = x @ x
        assert ops.leaky_gate(half, half).dtype == half.dtype == torch.bfloat16
        assert ops.leaky_gate(half, y).dtype == ops.nested(x, y).dtype == torch.float32
        assert_close(ops.twice(half), half.float() * 2)
    with pytest.raises(OperatorError, match="must have dtype float32, got bfloat16"):
        ops.twice(half)


INVALID = {
    "shapes": ("leaky_gate", (np.ones((2, 3)), np.ones(4))),
    "require": ("leaky_gate", (np.ones(2), np.ones(2), -1.0)),
    "sizes in a message": ("add_square", (np.ones((2, 3)), np.ones((2, 4)))),
    "dtype": ("softsign", (np.ones(2, "int32"),)),
    "promotion": ("leaky_gate", (np.ones(2, "uint32"), np.ones(2, "int8"))),
    "in a body": ("rms_norm", (np.ones((2, 3)), np.ones(4))),
    "range": ("resize", (np.ones(2), [2], -1)),
    "choice": ("resize", (np.ones(2), [2], 0, None, "zero")),
}


@pytest.mark.parametrize(("name", "arrays"), INVALID.values(), ids=INVALID)
def test_same_words_on_every_path(name, arrays):
    with pytest.raises(OperatorError) as inferred:
        my[name].infer(*arrays)
    tensors = [torch.from_numpy(each) for each in arrays if isinstance(each, np.ndarray)]

    def call(*given, function=ops[name]):
        return function(*given, *arrays[len(tensors) :])

    dynamic = {"arguments": tuple([torch.export.Dim.AUTO] * each.ndim for each in tensors)}
    paths = [
        lambda: call(*tensors),
        lambda: call(*tensors, function=getattr(torch.ops.hosted, name)),
        lambda: call(*[each.to("meta") for each in tensors]),
        lambda: torch.inference_mode()(call)(*tensors, function=getattr(torch.ops.hosted, name)),
        lambda: torch.vmap(call)(*[each[None] for each in tensors]),
        lambda: torch.export.export(Model(call), (*tensors,), dynamic_shapes=dynamic),
    ]
    for path in paths:
        with pytest.raises(OperatorError) as on_torch:
            path()
        assert str(on_torch.value) == str(inferred.value)


def test_overloads():
    my.overload("normalize", my["rms_norm"], my["softsign"])
    normalize, (x, y) = ops.functional.normalize, inputs(5, 4)

    def both(x, y):
        return normalize(x, y, eps=1e-6) + normalize(x)

    expected = rms_norm(x, y) + x / (x.abs() + 1)
    assert_close(both(x, y), expected)
    assert_close(torch.compile(both, backend="eager", fullgraph=True)(x, y), expected)
    assert_close(torch.export.export(Model(both), (x, y)).module()(x, y), expected)
