"""Compares one call of a library operator with its PyTorch twin and with finite differences."""

import numpy as np
import torch

import opdialect
from tests.peers.torch.twins import map_arrays, to_torch

ms = opdialect.load("ms")
ops = ms.stubs()

_STEP = 1e-6


def leaves(value):
    """The members of nested lists and tuples, in order."""
    if isinstance(value, tuple | list):
        return [leaf for member in value for leaf in leaves(member)]
    return [value]


def arrays(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, np.ndarray)]


def strided(array):
    """The same elements in reversed dimension order, with gaps and negative strides."""
    if not array.ndim:
        return array.copy()
    spread = np.zeros([2 * size for size in array.shape], array.dtype, order="F")
    view = spread[(slice(None, None, -2),) * array.ndim]
    view[...] = array
    return view


def assert_close(ours, theirs, tolerance, what):
    assert ours.shape == theirs.shape, what
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=what)


def checked_call(name, arguments, layout):
    """The results and the arguments after a call, once both agree with the definition."""
    definition, given = ms[name].definition, map_arrays(layout, arguments)
    inferred = leaves(ms[name].infer(*given))
    results = getattr(ops, name)(*given)
    for result, spec in zip(leaves(results), inferred, strict=True):
        if result is None:
            continue
        assert result.dtype.name == str(spec.dtype)
        if spec.shape is not None:
            sizes = zip(result.shape, spec.shape, strict=True)
            assert all(want in (size, None) for size, want in sizes), (result.shape, spec.shape)
    for argument, before, after in zip(definition.arguments, arguments, given, strict=False):
        for old, new in zip(arrays(before), arrays(after), strict=True):
            if argument.written:
                continue
            np.testing.assert_array_equal(new, old, f"'{argument.name}' was changed")
            is_aliased = any(np.shares_memory(new, result) for result in arrays(results))
            assert not is_aliased or definition.effects.view == argument.name, argument.name
    return results, given


def compare_values(name, twin, arguments):
    results, after = checked_call(name, arguments, np.ndarray.copy)
    from_strided, _ = checked_call(name, arguments, strided)
    # By design, what as_strided reads depends on the layout, and no two seeds are alike.
    if name not in ("as_strided", "random_seed"):
        for ours, other in zip(arrays(results), arrays(from_strided), strict=True):
            assert_close(other, ours, twin.tolerance, "strided inputs")
    if twin.torch is None:
        return
    tensors = to_torch(arguments)
    for at, (ours, theirs) in enumerate(
        zip(leaves(results), leaves(twin.torch(*tensors)), strict=True)
    ):
        if theirs is None:
            continue
        expected = theirs.detach().resolve_conj().numpy()
        assert (ours.shape, ours.dtype.kind) == (expected.shape, expected.dtype.kind)
        if twin.same_values:
            assert_close(ours, expected, twin.tolerance, f"result {at}")
    if twin.same_values:
        for argument, ours, theirs in zip(ms[name].definition.arguments, after, tensors):  # noqa: B905
            if argument.written and ours is not None:
                assert_close(ours, theirs.detach().numpy(), twin.tolerance, argument.name)


def compare_gradients(name, twin, arguments, random):
    """Differentiates a random weighted sum of the results by each float argument."""
    variables = [
        array
        for position, argument in enumerate(arguments)
        if position not in twin.constants
        for array in arrays(argument)
        if array.dtype.kind == "f"
    ]
    weights = _weights(name, twin, arguments, random)
    if not variables or not weights:
        return

    def substituted(values, convert):
        by_identity = dict(zip(map(id, variables), values, strict=True))
        return map_arrays(
            lambda array: by_identity[id(array)] if id(array) in by_identity else convert(array),
            arguments,
        )

    def loss(*values):
        # Clones, so that an operator may write its arguments.
        given = substituted([ops.clone(value) for value in values], np.ndarray.copy)
        results, total = leaves(getattr(ops, name)(*given)), np.zeros(())
        for at, weight in weights.items():
            total = ops.add(total, ops.sum_ext(ops.mul(results[at], weight)))
        return total

    gradients = opdialect.grad(loss, tuple(range(len(variables))))(*variables)
    for at, (gradient, variable) in enumerate(zip(gradients, variables, strict=True)):
        assert (gradient.shape, gradient.dtype) == (variable.shape, variable.dtype)
        if twin.finite_differences:
            direction = random.standard_normal(variable.shape)
            moved = [np.asarray(variable + step * direction) for step in (_STEP, -_STEP)]
            above, below = (loss(*variables[:at], each, *variables[at + 1 :]) for each in moved)
            slope = np.asarray((above - below) / (2 * _STEP))
            assert_close(np.sum(gradient * direction), slope, 1e-5, f"slope along variable {at}")
    if twin.torch is not None and twin.torch_gradient and twin.same_values:
        tensors = [tensor.requires_grad_() for tensor in to_torch(variables)]
        results = leaves(twin.torch(*substituted([each.clone() for each in tensors], to_torch)))
        total = sum((results[at] * to_torch(weight)).sum() for at, weight in weights.items())
        total = total + sum(0 * tensor.sum() for tensor in tensors)
        for at, theirs in enumerate(torch.autograd.grad(total, tensors)):
            assert_close(gradients[at], theirs.numpy(), twin.tolerance, f"gradient {at}")


def _weights(name, twin, arguments, random):
    """By position, for each float result that the twin does not leave out."""
    results = leaves(getattr(ops, name)(*map_arrays(np.ndarray.copy, arguments)))
    compared = results if twin.torch is None else leaves(twin.torch(*to_torch(arguments)))
    weights = {}
    for at, (result, theirs) in enumerate(zip(results, compared, strict=True)):
        if theirs is not None and result.dtype.kind == "f":
            weights[at] = random.standard_normal(result.shape)
    return weights
