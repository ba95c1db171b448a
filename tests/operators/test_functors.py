from itertools import product
from random import Random

import numpy as np
import pytest

import opdialect
from opdialect import Dialect, FunctorRegistry, OperatorError, Shape, Tensor, TensorSpec, functor
from opdialect.api.programs import Program

shipped = FunctorRegistry()


@functor
def scaled(shapes: tuple[Shape, ...], picks: tuple[tuple[int, ...], ...], *, by: float = 1):
    return [[int(shape[at] * by) for at in pick] for shape, pick in zip(shapes, picks, strict=True)]


def test_broadcast_gradient_axes_undo_numpy_broadcasting():
    axes_of = shipped["broadcast_gradient_axes"]
    shapes = [shape for rank in range(4) for shape in product((0, 1, 3), repeat=rank)]
    for x, y in product(shapes, shapes):
        try:
            common = np.broadcast_shapes(x, y)
        except ValueError:
            with pytest.raises(OperatorError, match="do not broadcast"):
                axes_of.calc([x, y])
            continue
        for shape, axes in zip((x, y), axes_of.calc([x, y]), strict=True):
            summed = np.ones(common).sum(axes, keepdims=True)
            assert summed.shape == (1,) * (len(common) - len(shape)) + shape


def test_shift_leaves_out_the_last_dimensions():
    batches = shipped["broadcast_gradient_axes"].with_parameters(shift=2)
    assert batches.calc([(5, 1, 2, 3), (4, 3, 7)]) == [(1,), (0,)]
    assert batches.calc([(3,), (4, 3, 7)]) == [(0,), ()]


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("reduced_shape", [(2, 3, 4), (0, -1)], [(1, 3, 1), (2, 1, 4)]),
        ("reduced_shape", [(2, 0), ()], [(1, 1), (2, 0)]),
        ("reduced_shape", [(), 5], [(), ()]),
        ("inverse_permutation", [(1, -1, 0)], [(2, 0, 1)]),
        ("inverse_permutation", [np.array([1, 0])], [(1, 0)]),
        ("concat_offsets", [(2, 3), (2, 0), (2, 5), -1], [(0, 0), (0, 3), (0, 3)]),
        ("tile_gradient_shapes", [(2, 3), (4,)], [(1, 2, 4, 3), (0, 2)]),
        ("tile_gradient_shapes", [(3,), (2, 4)], [(2, 1, 4, 3), (0, 2)]),
    ],
)
def test_calc_and_infer_agree(name, inputs, outputs):
    assert shipped[name].calc(inputs) == outputs
    assert shipped[name].infer(inputs) == ([*map(len, outputs)], False)
    random, kinds = Random(0), [kind for _, kind in shipped[name].inputs]
    for _ in range(20):
        hidden = [
            [random.choice([size, None]) for size in each] if isinstance(each, tuple) else each
            for each in inputs
        ]
        unknown = {at for at in range(len(kinds)) if random.random() < 0.3}
        lengths, is_uncounted = shipped[name].infer(hidden, unknown)
        lengths *= len(outputs) if is_uncounted else 1
        assert all(n in (-1, len(output)) for n, output in zip(lengths, outputs, strict=True))


def test_infer_keeps_what_does_not_depend_on_the_unknowns():
    assert shipped["reduced_shape"].infer([(2, -1, 4), ()], {1}) == ([3, 3], False)
    assert shipped["reduced_shape"].infer([(-2,), (1,)]) == ([-1, -1], False)
    assert shipped["inverse_permutation"].infer([(None, None)]) == ([2], False)
    assert shipped["concat_offsets"].infer([(2, -1), (2, 4), ()], {1}) == ([2, 2], False)
    assert shipped["concat_offsets"].infer([(2, -1), 0], {0}) == ([2], True)


def test_positions_say_where_the_members_of_tuples_are():
    inputs = [(0,), (4, 6), (1, 0), (2, 8)]
    assert scaled.with_parameters(by=0.5).calc(inputs, [[3, 1], [0, 2]]) == [(1,), (3, 2)]
    assert scaled([(4, 6)], [(1,)], by=2) == ((12,),)
    for positions, message in [
        (None, "several inputs are tuples"),
        ([[0]], "'positions' must have 2 lists"),
        ([[0], [4]], "position 4 is past the 4 inputs"),
    ]:
        with pytest.raises(OperatorError, match=f"^scaled: {message}"):
            scaled.calc(inputs, positions)


def test_parameters_read_back_equal_through_the_registry():
    registry = FunctorRegistry()
    halved = registry.register(scaled).with_parameters(by=0.5)
    assert str(halved.attribute) == "#shapecalc.functor<@scaled<by = 0.5>>"
    assert registry.resolve(str(halved.attribute)) == halved != scaled
    with pytest.raises(OperatorError, match="'scaled' is already registered"):
        registry.register(scaled)
    with pytest.raises(OperatorError, match="'reduced_shape' is already registered"):
        registry.register(shipped["reduced_shape"])
    with pytest.raises(OperatorError, match="unknown functor 'scaled'"):
        shipped.resolve(halved.attribute)
    with pytest.raises(OperatorError, match="names no functor"):
        registry.resolve("#shapecalc.functor<scaled>")


def test_a_rule_calls_a_functor_with_tensors_for_shapes():
    offsets = shipped["concat_offsets"]

    @Dialect("my").operator
    def last_offset(tensors: tuple[Tensor, ...], axis: int) -> Tensor:
        return Tensor(offsets(tensors, axis=axis)[-1], "bool")

    specs = [TensorSpec((2, size), "float32") for size in ("n", 3, 4)]
    assert last_offset.infer(specs, 1) == (TensorSpec((0, "n+3"), "bool"),)


def test_a_program_runs_the_functors_of_its_context():
    context = opdialect.new_context()
    context.functors.register(scaled)
    text = """
    func.func @f(%x: tensor<?x?xf32>, %at: i64) -> tensor<?xf32> {
      %size = shapecalc.calc @scaled<by = 2>(%x, %at) [groups = [1, 1]] : !shapecalc.list<i64>
      %0 = "ms.zeros"(%size) {dynamic_args = ["size"]} : (!shapecalc.list<i64>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    function = Program(opdialect.parse(text, context), context)["f"]
    assert function(np.ones((3, 5), "float32"), 1).shape == (10,)
    with pytest.raises(OperatorError, match="scaled: index 2 is out of range"):
        function(np.ones((3, 5), "float32"), 2)


def test_a_source_brings_its_functors(tmp_path):
    source = tmp_path / "own.py"
    source.write_text(
        "from opdialect import Shape, functor\n"
        "@functor\ndef head(x: Shape, *, count: int = 1):\n    return x[:count]\n"
        "pair = head.with_parameters(count=2)\n"
    )
    stored = tmp_path / "own.mlir"
    stored.write_text(opdialect.emit(opdialect.read(source), "mlir", opdialect.new_context()))
    for path in (source, stored):
        assert opdialect.load(path).functors["head"]((4, 5, 6), count=2) == (4, 5)
