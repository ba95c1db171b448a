"""Stubs of MindSpore's own operators, against those operators."""

import inspect
import re
import subprocess
import sys
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import mindspore
import numpy as np
import pytest
from mindspore import nn, ops
from mindspore.ops.auto_generate import gen_ops_prim
from mindspore.ops.operations import manually_defined
from numpy.testing import assert_array_equal

import opdialect

SOURCES = Path(__file__).with_name("sources")
X = np.arange(6, dtype="float32").reshape(2, 3) - 2


def test_every_stub_with_an_unchanged_signature_imports(stubs, reference):
    skipped = re.findall(r"warning: '(\w+)' is skipped: (.*)", stubs.build_messages)
    assert len(stubs.__all__) == 408
    assert len(stubs.__all__) + len(skipped) == len([*(reference / "stubs-2.5.0.jsonl").open()])
    assert ("inplace_copy", "it takes 3 arguments in MindSpore 2.10.0, not 2") in skipped


def is_static(value):
    if isinstance(value, list):
        return all(map(is_static, value))
    is_tensor = isinstance(value, dict) and "shape" in value
    return not is_tensor or (value["shape"] is not None and -1 not in value["shape"])


def decoded(value):
    if isinstance(value, list):
        return tuple(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if "type" in value:
        return getattr(mindspore, value["type"])
    if "data" in value:
        data = np.array([float(n) if isinstance(n, str) else n for n in value["data"]])
    else:
        random = np.random.default_rng(zlib.crc32(repr(value).encode()))
        is_real = "float" in value["dtype"] or "complex" in value["dtype"]
        data = random.uniform(0.1, 0.9, value["shape"]) * is_real
    data = data.reshape(value["shape"])
    if value["dtype"] == "bfloat16":
        return mindspore.Tensor(data.astype("float32"), mindspore.bfloat16)
    return mindspore.Tensor(data.astype(value["dtype"]))


def own_operator(class_name):
    primitive = getattr(gen_ops_prim, class_name, None) or getattr(manually_defined, class_name)
    called = len(inspect.signature(primitive.__call__).parameters) - 1
    return lambda *arguments: primitive(*arguments[called:])(*arguments[:called])


class Wrapper(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self):
        # An error that left the cell would leave its precision on for the rest of the process.
        try:
            return self.function()
        except Exception as error:
            return error


def forward(function, arguments):
    return function(*arguments)


def mixed_precision(function, arguments):
    result = Wrapper(lambda: function(*arguments)).to_float(mindspore.float16)()
    if isinstance(result, Exception):
        raise result
    return result


def gradient(function, arguments):
    places = [
        at
        for at, a in enumerate(arguments)
        if isinstance(a, mindspore.Tensor) and a.is_floating_point()
    ]

    def of_tensors(*tensors):
        given = dict(zip(places, tensors, strict=True))
        return function(*(given.get(at, each) for at, each in enumerate(arguments)))

    return mindspore.grad(of_tensors, tuple(range(len(places))))(*(arguments[at] for at in places))


def bits(value, has_data=True):
    if isinstance(value, tuple | list):
        return [bits(each, has_data) for each in value]
    data = value.contiguous().asnumpy().tobytes()
    return str(value.dtype), value.shape, has_data and data


def outcome(use, function, arguments, sync):
    """None for a call that fails. MindSpore leaves some results of empty inputs unwritten."""
    given = decoded(arguments)
    has_data = all(each.size for each in given if isinstance(each, mindspore.Tensor))
    try:
        return bits(use(function, given), has_data)
    except (RuntimeError, TypeError, ValueError, IndexError, ZeroDivisionError):
        return None
    finally:
        for _ in range(2):
            with suppress(Exception):
                sync()


NOT_COMPARED = {
    *("empty", "new_empty", "empty_like"),  # They give uninitialised memory.
    "type_as",  # It has no CPU kernel, only a shortcut in Python.
    *("divmod", "divmods"),  # The wheel's own race with themselves, and may crash the process.
}


@pytest.mark.parametrize("use", [forward, gradient, mixed_precision])
def test_stubs_match_bit_for_bit(stubs, reference, cases, sync, use):
    library, names = opdialect.load(reference / "ops-2.5.0"), {*stubs.__all__} - NOT_COMPARED
    compared, failures, different = Counter(), Counter(), []
    for case in cases:
        name = case["op"]
        if name not in names or not is_static([*case["args"].values()]):
            continue
        if failures[name] >= 6 and not compared[name]:
            continue  # It has no CPU kernel.
        definition = library[name].definition
        arguments = [case["args"].get(each.name, default_of(each)) for each in definition.arguments]
        expected = outcome(use, own_operator(definition.class_name), arguments, sync)
        if expected is None and "error" not in case:
            failures[name] += 1
            continue
        compared[name] += expected is not None
        different += [case] * (outcome(use, getattr(stubs, name), arguments, sync) != expected)
    print(f"{compared.total()} calls of {len(+compared)} operators ran")
    assert not different, Counter(case["op"] for case in different)
    assert len(+compared) >= 100


def default_of(argument):
    is_dtype = argument.kind == "dtype" and isinstance(argument.default, str)
    return {"type": argument.default} if is_dtype else argument.default


def test_keywords_docs_and_wrappers(stubs, tensor):
    x = tensor(X)
    assert_array_equal(stubs.add_ext(other=x, input=x, alpha=2).asnumpy(), 3 * X)
    assert_array_equal(stubs.functional.add(x, 1).asnumpy(), X + 1)
    assert stubs.functional.add.__doc__ == stubs.add_ext.__doc__ != None  # noqa: E711
    assert stubs.sum_ext(x, dtype="float64").dtype == mindspore.float64
    with pytest.raises(
        opdialect.OperatorError, match="sum_ext: 'keepdim' must be a bool, got 'no'"
    ):
        stubs.sum_ext(x, keepdim="no")


def test_optional_tensors_lists_and_several_results(stubs, tensor):
    x = tensor(X)
    assert_array_equal(stubs.clamp_tensor(x, max=tensor(1)).asnumpy(), np.minimum(X, 1))
    assert_array_equal(stubs.concat([x.T, x.T], 1).asnumpy(), np.hstack([X.T, X.T]))
    indices, values = stubs.argmax_with_value(x, 1)
    assert (indices.tolist(), values.tolist()) == ([2, 2], [0, 3])


def test_a_write_shows_in_the_views_of_its_target(stubs, changed, tensor):
    x = tensor(np.zeros((2, 3)))
    (_, second), column = stubs.split(x, 0, 2), stubs.narrow(x, 1, 2, 1)
    returned = changed.inplace_copy(source=tensor(X), target=x)
    assert x.tolist() == returned.tolist() == X.tolist()
    assert (second.tolist(), column.tolist()) == ([[1, 2, 3]], [[0], [3]])


def test_gradient_through_a_write_and_a_view(stubs, changed, tensor):
    def loss(x, y):
        doubled = x * 2
        changed.inplace_copy(doubled, y * 3)
        return (stubs.narrow(doubled, 0, 1, 1) * x[0]).sum()

    of_x, of_y = mindspore.grad(loss, (0, 1))(tensor(X), tensor(X))
    assert (of_x.tolist(), of_y.tolist()) == ([[3, 6, 9], [0, 0, 0]], [[0, 0, 0], [-6, -3, 0]])


@pytest.mark.parametrize("capture", ["ast", "trace"])
def test_stubs_have_gradients_under_jit(stubs, tensor, capture, traceable):
    @mindspore.jit(capture_mode=capture)
    def loss(x):
        return stubs.sum_ext(stubs.mul(stubs.concat((x, stubs.functional.add(x, x)), axis=1), 2))

    assert_array_equal(traceable(mindspore.grad(loss), tensor(X)).asnumpy(), np.full_like(X, 6))


def test_hooks_of_a_subclass_are_honoured(stubs, tensor):
    class Watched(mindspore.Tensor):
        def __fallback__(self, function, args=(), kwargs=None):
            return "hooked"

    assert stubs.relu(Watched(tensor(X))) == ops.relu(Watched(tensor(X))) == "hooked"


def test_collective_between_two_processes(changed, packages):
    loopback_only = ["unshare", "--map-root-user", "--net"]
    command = [*loopback_only, sys.executable, SOURCES / "all_reduce.py", packages]
    done = subprocess.run(command, cwd=packages, capture_output=True, text=True, timeout=330)
    assert done.stdout.count("sum: [10.0, 12.0, 14.0] [10.0, 12.0, 14.0]") == 2, done
