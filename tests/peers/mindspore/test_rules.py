"""The C++ form of shape rules and functors, against the Python form and against MindSpore."""

import itertools
import os
import random
from collections import Counter

import pytest

import opdialect
from opdialect import OperatorError, TensorSpec

ms = opdialect.load("ms")


@pytest.fixture(scope="module")
def library(build, command, packages):
    """Empty kernels give every rule a stub, whether or not the wheel has its operator."""
    skeleton, fresh = packages / "library.cc", packages / "fresh.cc"
    fresh.unlink(missing_ok=True)
    command("ms", "--skeleton", fresh)
    opdialect.write_output(fresh.read_text(), skeleton)
    return build("library", "ms", "--kernels", skeleton, env=os.environ | {"CXXFLAGS": "-O0"})


def decoded(value, hide=lambda size: size):
    if isinstance(value, list):
        return tuple(decoded(each, hide) for each in value)
    if not isinstance(value, dict) or "type" in value:
        return value["type"] if isinstance(value, dict) else value
    shape = value["shape"] and [None if size < 0 else hide(size) for size in value["shape"]]
    return TensorSpec(shape, value["dtype"])


def inferred(infer, *arguments, **keywords):
    """The results, or the message. Only the Python form suggests a spelling."""
    try:
        return infer(*arguments, **keywords)
    except OperatorError as error:
        return str(error).partition("; did you mean")[0]


def is_static(value):
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, TensorSpec) or (
        value.shape is not None and None not in value.shape
    )


def covers(vague, exact):
    """Whether `exact` is among the things that `vague` allows."""
    if isinstance(vague, TensorSpec):
        return covers(vague.key, exact.key)
    if isinstance(vague, tuple | list) and exact is not None:
        return len(vague) == len(exact) and all(map(covers, vague, exact))
    return vague is None or vague == exact


def test_rules_agree_on_the_recorded_calls(library, cases):
    compared, different = Counter(), []
    for case in cases:
        name, arguments = case["op"], {k: decoded(v) for k, v in case["args"].items()}
        if name in library.__all__ and is_static(tuple(arguments.values())):
            ours = inferred(library.infer, name, **arguments)
            expected = inferred(ms[name].infer, **arguments)
            compared[name] += 1
            different += [(case, ours, expected)] * (ours != expected)
    print(f"{compared.total()} calls of {len(compared)} operators")
    assert not different, different[:5]
    assert compared.keys() >= {case["op"] for case in cases if "comm" not in case["op"]} & {*ms}


def test_unknown_sizes_never_contradict_a_run(library, cases):
    chance, known, total = random.Random(0), 0, 0
    for case in cases:
        name, exact = case["op"], {k: decoded(v) for k, v in case["args"].items()}
        if name not in library.__all__ or not is_static(tuple(exact.values())):
            continue
        expected = inferred(library.infer, name, **exact)
        if isinstance(expected, str):
            continue
        for hide in (lambda size: None, lambda size: chance.choice([size, None])):
            vague = library.infer(name, **{k: decoded(v, hide) for k, v in case["args"].items()})
            assert covers(vague, expected), case
            total += 1
            known += isinstance(vague[0], TensorSpec) and vague[0].shape is not None
    assert known > 0.85 * total


def test_recorded_dynamic_calls_are_accepted(library, cases):
    for case in cases:
        arguments = {name: decoded(value) for name, value in case["args"].items()}
        if case["op"] in library.__all__ and not isinstance(
            inferred(ms[case["op"]].infer, **arguments), str
        ):
            assert not isinstance(inferred(library.infer, case["op"], **arguments), str), case


@pytest.mark.parametrize(
    ("name", "shapes", "arguments", "expected"),
    [
        ("sum_ext", [(4, 5)], {"dim": ()}, ()),
        ("sum_ext", [(4, 5)], {"dim": (), "keepdim": True}, (1, 1)),
        ("tile", [(None, 3)], {"dims": (2, 1)}, (None, 3)),
        ("reshape", [(None, 12)], {"shape": (-1, 3, 4)}, (None, 3, 4)),
        ("matmul_ext", [(2, None), (5, 3)], {}, (2, 3)),
        ("add", [(None, 6), (7, 1)], {}, (7, 6)),
    ],
)
def test_what_stays_known(library, name, shapes, arguments, expected):
    (result,) = library.infer(
        name, *(TensorSpec(shape, "float32") for shape in shapes), **arguments
    )
    assert result.shape == expected


def test_a_list_with_unknown_sizes_and_a_check_that_waits(library):
    parts = [TensorSpec((None, 4), "float32"), TensorSpec((3, 4), "float32")]
    assert library.infer("concat", parts)[0].shape == (None, 4)
    with pytest.raises(OperatorError, match="matmul_ext"):
        library.infer("matmul_ext", TensorSpec((2, 4), "float32"), TensorSpec((5, 3), "float32"))


SHAPES = [shape for rank in range(4) for shape in itertools.product((1, 2, 3), repeat=rank)]


def broadcast_calls():
    for x, y in itertools.product(SHAPES, repeat=2):
        if all(a == b or 1 in (a, b) for a, b in zip(x[::-1], y[::-1], strict=False)):
            yield 0, [x, y], []
            yield from [(1, [x, y], [])] * bool(x and y)


def reduce_calls():
    for x, skip, count in itertools.product(SHAPES[1:], (False, True), range(3)):
        for axes in itertools.permutations(range(len(x)), count):
            yield skip, [x, axes], []
            yield skip, [x, [axis - len(x) for axis in axes]], []


def transpose_calls():
    for rank in range(1, 5):
        for order in itertools.permutations(range(rank)):
            yield None, [order], []
            yield None, [[axis - rank for axis in order]], []


def tile_calls():
    return ((None, [x, dims], []) for x, dims in itertools.product(SHAPES[1:], repeat=2))


def concat_calls():
    for x, count in itertools.product(SHAPES[1:], (1, 2, 3)):
        for axis in range(-len(x), len(x)):
            shapes = [
                [n + at * (k == axis % len(x)) for k, n in enumerate(x)] for at in range(count)
            ]
            yield None, [*shapes, [axis]], [[*range(count)], [count]]


FUNCTORS = {
    "broadcast_gradient_axes": ("BroadcastGradientArgs", broadcast_calls),
    "reduced_shape": ("ReduceShape", reduce_calls),
    "inverse_permutation": ("g_transpose", transpose_calls),
    "tile_gradient_shapes": ("g_tile", tile_calls),
    "concat_offsets": ("g_concat", concat_calls),
}


@pytest.mark.parametrize("name", FUNCTORS)
def test_functors_agree_with_mindspore(library, name):
    own_name, calls = FUNCTORS[name]
    ours, own = library.functor(f"ShapeCalc_{name}"), library.functor(f"ShapeCalc_{own_name}")
    for state, inputs, positions in calls():
        if state is not None:
            ours.from_value((state,))
            own.from_value(state)
        positions = positions or [[at] for at in range(len(inputs))]
        outputs = ours.calc(inputs, positions)
        assert outputs == own.calc(inputs, positions), (state, inputs)
        lengths = [*map(len, outputs)]
        assert ours.infer(inputs, [], positions) == (lengths, False)
        for unknown in range(len(positions)):
            found, is_varying = ours.infer(inputs, [unknown], positions)
            pairs = zip(found * len(lengths) if is_varying else found, lengths, strict=True)
            assert all(vague in (-1, exact) for vague, exact in pairs), (inputs, unknown)


def test_functor_infers_lengths_from_dynamic_shapes(library):
    for ours, own, inputs in [
        ("reduced_shape", "ReduceShape", [[-1, 3, -1], [1]]),
        ("reduced_shape", "ReduceShape", [[-2], [1]]),
        ("tile_gradient_shapes", "g_tile", [[-1, 3], [2, 2]]),
        ("broadcast_gradient_axes", "BroadcastGradientArgs", [[-1, 3], [-1, 1]]),
    ]:
        found, expected = (library.functor(f"ShapeCalc_{n}").infer(inputs) for n in (ours, own))
        assert covers([None if n < 0 else n for n in expected[0]], found[0]), (ours, found)


def test_functor_of_a_source(custom):
    functor = custom.functor("ShapeCalc_halves")
    assert functor.to_value() == (1.0,)
    assert functor.calc([[4, 6], [8], [2]]) == [[2, 3], [4]]
    assert functor.infer([[-1, 6], [-2], [2]]) == ([2, -1], False)
    assert functor.infer([[4], [2]], unknown_inputs=[0]) == ([-1], True)
    copy = custom.functor("ShapeCalc_halves")
    copy.from_value((0.1,))
    assert (copy.to_value(), copy.calc([[40], [1]]), functor.to_value()) == ((0.1,), [[4]], (1.0,))
    with pytest.raises(OperatorError, match=r"halves: division by zero \(from 'parts'\)"):
        functor.calc([[4], [0]])
    with pytest.raises(OperatorError, match="'scale' cannot be 'two'"):
        functor.from_value(("two",))
    with pytest.raises(KeyError, match="ShapeCalc_thirds"):
        custom.functor("ShapeCalc_thirds")
