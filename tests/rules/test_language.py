"""A rule means what it means as plain Python: compiled, interpreted, and with sizes hidden."""

import math
import random

import pytest

from opdialect import (
    Dialect,
    Number,
    OperatorError,
    Tensor,
    TensorSpec,
    broadcast,
    parse,
    promote,
    require,
)
from opdialect.api.contexts import new_context
from opdialect.text.printer import print_module

RULES = {}
WIDTHS = {"narrow": 1, "wide": 3}


def rule(function):
    RULES[function.__name__] = function
    return function


def halved(size, up=False):
    if up:
        return (size + 1) // 2
    return size // 2


@rule
def floors(x, y, k, dims, mode, scale):
    return (abs((x.ndim - 3) // k), abs((y.size - 7) % k), divmod(x.size, 3)[1], k**2)


@rule
def slices(x, y, k, dims, mode, scale):
    return (*x.shape[k:], *y.shape[:k], *x.shape[::-1][:2], *y.shape[-2::2], *x.shape[k:0:-1])


@rule
def indices(x, y, k, dims, mode, scale):
    return (x.shape[k], y.shape[-1])


@rule
def comprehensions(x, y, k, dims, mode, scale):
    kept = [size + axis for axis, size in enumerate(x.shape, 1) if size != 1]
    return kept + [a * b for a in y.shape for b in x.shape[:2] if a > b]


@rule
def zips(x, y, k, dims, mode, scale):
    pairs = [max(a, b) - min(a, b) for a, b in zip(reversed(x.shape), y.shape, strict=False)]
    return pairs + [halved(size, up=k > 0) for size in x.shape]


@rule
def mutation(x, y, k, dims, mode, scale):
    shape = list(x.shape)
    shape.insert(k, 5)
    shape[0] += 1
    shape.extend(y.shape)
    del shape[k]
    shape.append(len(shape))
    shape.reverse()
    return shape


@rule
def loops(x, y, k, dims, mode, scale):
    shape, total = [], 0
    for axis in range(x.ndim - 1, -1, -1):
        if x.shape[axis] == 2:
            continue
        if x.shape[axis] == 0:
            break
        total += x.shape[axis]
        shape.append(total)
    return shape


@rule
def return_from_a_loop(x, y, k, dims, mode, scale):
    for a in x.shape:
        for b in y.shape:
            if a == b:
                return (a, b)
    return (9,)


@rule
def optionals(x, y, k, dims, mode, scale):
    if dims is None:
        dims = range(x.ndim)
    axes = sorted(set(dim % x.ndim for dim in dims or (0,)))  # noqa: C401
    return [1 if axis in axes else size for axis, size in enumerate(x.shape)]


@rule
def bytes_of_strings(x, y, k, dims, mode, scale):
    return [code % 7 for code in mode.encode()][:k] + list("é".encode())


@rule
def strings(x, y, k, dims, mode, scale):
    require(mode in WIDTHS, f"'mode' is {mode}, for {x.size // max(k, 1)} elements")
    return (WIDTHS[mode],) * k + x.shape * 2


@rule
def floats(x, y, k, dims, mode, scale):
    sizes = [math.floor(size * scale) for size in x.shape]
    return [*sizes, math.ceil(y.size / 3), int(isinstance(scale, float)), int(max(scale, 1))]


@rule
def quantifiers(x, y, k, dims, mode, scale):
    require(all(y.shape[at] >= size for at, size in enumerate(x.shape)), "'y' is too small")
    return (int(any(size == 1 for size in x.shape)), sum(y.shape), max(x.shape, default=7))


@rule
def unpacking(x, y, k, dims, mode, scale):
    first, *middle, last = x.shape
    require(0 < first <= last, "'x' must widen")
    return (*broadcast(middle, y.shape), x.shape.index(last), y.shape.count(1))


@rule
def clamping(x, y, k, dims, mode, scale):
    stop = y.shape[0] + k
    if stop > x.shape[0]:
        stop = x.shape[0]
    require(x.size % 2 == 0 or y.ndim > 1, "odd")
    return (stop, (x.shape[0] + 2 * k - 3) // 2 + 1, x.size // x.shape[-1])


@rule
def rounding_and_powers(x, y, k, dims, mode, scale):
    assert (x.ndim > 0) | (k > 0), "the rank is " + str(x.ndim) + f" in mode {mode!r}"
    flags = (k > 0) & (x.ndim > 1), (k > 0) ^ (y.ndim > 1)
    return (round(x.size * scale / 2), abs(round(k / 2)), x.ndim ** (k + 3), sum(flags))


@rule
def displays(x, y, k, dims, mode, scale):
    require(mode in {"narrow", "wide"})
    sizes = list(x.shape).copy()
    sizes[k:2] = [{"narrow": 5, "wide": 6}[mode]]
    sizes[:k] = y.shape
    return (*sizes, len({size % 2 for size in y.shape}), len({k, 1}))


@rule
def stars(x, y, k, dims, mode, scale):
    shapes = [y.shape[at:] for at in range(y.ndim)]
    dtypes = [x.dtype if size == 1 else y.dtype for size in (1, *x.shape)]
    return (*broadcast(*shapes), max(k, 0, *x.shape), int(promote(*dtypes) == "int8"))


@rule
def refusing_branch(x, y, k, dims, mode, scale):
    sizes = list(x.shape)
    if mode == "narrow":
        size = sizes.pop()
    elif mode == "wide":
        size = sizes.pop(k)
    else:
        require(False, f"unknown mode {mode}")
    return (size, *sizes)


def define(shape_of):
    def operator(
        x: Tensor, y: Tensor, k: int, dims: tuple[int, ...] | None, mode: str, scale: Number
    ) -> Tensor:
        return Tensor(shape_of(x, y, k, dims, mode, scale), promote(x.dtype, y.dtype, scale))

    return Dialect("test").operator(operator), operator


def draw_call(draw):
    def tensor():
        shape = [draw.choice((0, 1, 1, 2, 2, 3, 4)) for _ in range(draw.randrange(5))]
        return Tensor(shape, draw.choice(("int8", "float16")))

    dims = draw.choice((None, (), (0,), (-1, 1)))
    mode = draw.choice(("narrow", "wide", "other"))
    return tensor(), tensor(), draw.randrange(-3, 4), dims, mode, draw.choice((2, 0.5, 1.5))


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (OperatorError, IndexError, ZeroDivisionError, ValueError, AssertionError):
        return None
    return None if min(result.shape, default=0) < 0 else (result.shape, result.dtype)


@pytest.mark.parametrize("name", RULES)
def test_compiled_and_interpreted_rules_agree_with_python(name):
    operator, python = define(RULES[name])
    runner = operator.schema.calls.inference.rule
    draw, valid = random.Random(name), 0
    for _ in range(150):
        call = draw_call(draw)
        expected = outcome(python, *call)
        valid += expected is not None
        for run in (runner.compiled, lambda *arguments: runner.interpret(arguments)):
            if expected is None:
                with pytest.raises(OperatorError):
                    run(*call)
            else:
                (result,) = run(*call)
                assert (result.shape, result.dtype) == expected, call
    assert valid >= 10


def hide(draw, tensor, names):
    if draw.random() < 0.2:
        return TensorSpec(None, tensor.dtype)
    shape = [draw.choice((size, None, f"n{size}", f"m{size + 1}-1")) for size in tensor.shape]
    names.update({f"{name}{size}": size for name in "nm" for size in range(6)})
    return TensorSpec(shape, tensor.dtype)


@pytest.mark.parametrize("name", RULES)
def test_no_run_contradicts_inference_with_hidden_sizes(name):
    operator, python = define(RULES[name])
    draw, checked = random.Random(name), 0
    while checked < 40:
        x, y, k, *rest = draw_call(draw)
        if (expected := outcome(python, x, y, k, *rest)) is None:
            continue
        names = {}
        hidden = hide(draw, x, names), hide(draw, y, names)
        (spec,) = operator.infer(*hidden, k, *rest)
        checked += 1
        assert spec.dtype == expected[1]
        if spec.shape is not None:
            sizes = [eval(n, {}, names) if isinstance(n, str) else n for n in spec.shape]
            pairs = zip(sizes, expected[0], strict=True)
            assert all(size in (None, real) for size, real in pairs), (hidden, k, rest, spec)


@pytest.mark.parametrize("name", RULES)
def test_a_rule_reads_back_from_text(name):
    operator, _ = define(RULES[name])
    text = print_module(operator.library.module())
    assert print_module(parse(text, new_context())) == text
