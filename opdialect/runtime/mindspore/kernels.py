"""An operator that has a kernel, as a primitive with a gradient.

src/wheel/graph.cc of the backend describes the one form that all these primitives have. `jit`
compiles the functions that `route` and `_graph_backward` return, so they keep to its Python.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import mindspore
from mindspore import Tensor, ops
from mindspore.ops._grad_experimental.grad_base import bprop_getters
from mindspore.ops.primitive import Primitive, constexpr

from opdialect.core.errors import OperatorError
from opdialect.core.spec import TensorSpec
from opdialect.runtime.mindspore.forms import DTYPES_BY_NAME, GraphNumber, dtype_name
from opdialect.runtime.mindspore.gradients import differentiate, nested

_TENSOR, _INT, _FLOAT, _CONSTANT, _SEQUENCE = range(5)


class Kernel:
    def __init__(self, package: str, name: str, entry: Any, rule: Callable[..., Any] | None) -> None:
        self.name = name
        self.entry = entry
        self.rule = rule
        self.primitive_name = f"Custom_{package.replace('.', '_')}_{name}"
        self.is_tensor: tuple[bool, ...] = entry.is_tensor
        entry.register_primitive(self.primitive_name)
        bprop_getters.register(self.primitive_name)(self._graph_backward)

    def backward(self, arguments: Any, results: Any, outputs: Any, incoming: Any) -> Any:
        """Called by src/wheel/autograd.cc. `results` only shows which are lists and which None."""
        layout = self._layouts(arguments, results)[1]
        reached = set(_leaves(layout))
        if any(dout is not None and at not in reached for at, dout in enumerate(incoming)):
            message = "no gradient flows through an argument that it writes but does not return"
            raise OperatorError(message).within(self.name)
        douts = [
            ops.zeros_like(output) if dout is None else dout
            for output, dout in zip(outputs, incoming, strict=True)
        ]
        shaped = nested(layout, outputs), nested(layout, douts)
        return differentiate(self.name, self.rule, arguments, self.is_tensor, *shaped)

    def _layouts(self, arguments: Any, results: Any) -> tuple[Any, Any, Any]:
        """Where each argument is among the inputs, each result among the outputs, and which
        output replaces each written input."""
        inputs, outputs, inplace = count(), count(), self.entry.inplace
        places = [
            _numbered(argument, inputs) if is_tensor else None
            for argument, is_tensor in zip(arguments, self.is_tensor, strict=True)
        ]
        fresh = [
            _numbered(result, outputs) if at < 0 else None
            for result, at in zip(results, inplace, strict=True)
        ]
        written = [
            _numbered(argument, outputs) if is_written else None
            for argument, is_written in zip(arguments, self.entry.is_written, strict=True)
        ]
        layout = [own if at < 0 else written[at] for own, at in zip(fresh, inplace, strict=True)]
        replaced = [old for old, new in zip(places, written, strict=True) if new is not None]
        writes = zip(_leaves(replaced), _leaves(written), strict=True)
        return tuple(places), tuple(layout), tuple(writes)

    def _plan(self, described: Any) -> Any:
        """Converts and checks a call while the graph is compiled, as an eager call would be."""
        numbers = count(1)
        given = tuple(_described_value(each, numbers) for each in described)
        arguments, results, words = self.entry.prepare(given)
        if any(result is None and listed for result, listed in zip(results, self.entry.is_list, strict=True)):
            message = "the number of results depends on a dynamic shape or number"
            raise OperatorError(message).within(self.name)
        places, layout, writes = self._layouts(arguments, results)
        primitive = Primitive(self.primitive_name)
        primitive.add_prim_attr("call", tuple(words))
        primitive.plan = _with_numbers(arguments, places), places, layout
        tensors = (a for a, is_tensor in zip(arguments, self.is_tensor, strict=True) if is_tensor)
        dtypes = tuple(DTYPES_BY_NAME[spec.dtype] for spec in _leaves([*tensors]))
        return primitive, dtypes, layout, writes

    def route(self) -> Callable[..., Any]:
        is_tensor, plan = self.is_tensor, constexpr(self._plan_function(), reuse_result=False)

        def call(*arguments: Any) -> Any:
            described, tensors, numbers = (), (), ()
            for at in range(len(arguments)):
                description, members, unknown = _describe(arguments[at], is_tensor[at])
                described += (description,)
                tensors += members
                numbers += unknown
            primitive, dtypes, layout, writes = plan(described)
            promoted = tuple([_cast(tensors[at], dtypes[at]) for at in range(len(dtypes))])
            packed = _packed(numbers)
            outputs = _as_tuple(primitive(packed, promoted if promoted else (packed,)))
            for target, source in writes:
                ops.assign(tensors[target], outputs[source])
            results = nested(layout, outputs)
            return results[0] if len(results) == 1 else results if results else None

        return call

    def _plan_function(self) -> Callable[[Any], Any]:
        """`constexpr` takes no method."""
        return lambda described: self._plan(described)

    def _graph_backward(self, primitive: Any) -> Callable[..., Any]:
        name, rule, is_tensor = self.name, self.rule, self.is_tensor
        differentiable = self.entry.differentiable
        constants, places, layout = primitive.plan

        def backward(numbers: Any, tensors: Any, out: Any, dout: Any) -> Any:
            if not differentiable or not any(is_tensor):
                return ops.zeros_like(numbers), tuple([ops.zeros_like(each) for each in tensors])
            placed, arguments = nested(places, tensors), ()
            for at in range(len(places)):
                arguments += (placed[at] if is_tensor[at] else _constant(constants[at], numbers),)
            results, douts = nested(layout, _as_tuple(out)), nested(layout, _as_tuple(dout))
            found = differentiate(name, rule, arguments, is_tensor, results, douts)
            gradients = ()
            for at in range(len(tensors)):
                is_zero = at >= len(found) or found[at] is None
                gradients += (ops.zeros_like(tensors[at]) if is_zero else found[at],)
            return ops.zeros_like(numbers), gradients

        return backward


def _numbered(value: Any, numbers: Iterator[int]) -> Any:
    if isinstance(value, tuple):
        return tuple(next(numbers) for _ in value)
    return None if value is None else next(numbers)


def _leaves(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, tuple) else () if value is None else (value,)


def _with_numbers(arguments: Any, places: Any) -> Any:
    def describe(value: Any) -> Any:
        if isinstance(value, GraphNumber):
            return (_FLOAT if value.code % 2 else _INT, value.code // 2 - 1)
        is_sequence = isinstance(value, tuple)
        return (_SEQUENCE, tuple(map(describe, value))) if is_sequence else (_CONSTANT, value)

    return tuple(describe(a if at is None else None) for a, at in zip(arguments, places, strict=True))


def _constant(description: Any, numbers: Any) -> Any:
    tag, content = description
    if tag == _CONSTANT:
        return content
    if tag == _SEQUENCE:
        return tuple([_constant(each, numbers) for each in content])
    return int(numbers[content]) if tag == _INT else float(numbers[content])


def _describe(argument: Any, is_tensor: bool) -> Any:
    """A constant that describes it, its tensors, and its numbers that are no constants."""
    if isinstance(argument, (tuple, list)):  # noqa: UP038
        described, tensors, numbers = (), (), ()
        for member in argument:
            description, members, unknown = _describe(member, is_tensor)
            described += (description,)
            tensors += members
            numbers += unknown
        return (_SEQUENCE, described), tensors, numbers
    if isinstance(argument, Tensor):
        return (_TENSOR, (_static_shape(argument), argument.dtype)), (argument,), ()
    members = (argument,) if is_tensor and argument is not None else ()
    if not isinstance(argument, (int, float)) or ops.isconstant(argument):  # noqa: UP038
        return (_CONSTANT, argument), members, ()
    if is_tensor:
        return (_CONSTANT, 0.0 if isinstance(argument, float) else 0), members, ()
    return (_FLOAT if isinstance(argument, float) else _INT, None), (), (argument,)


def _static_shape(tensor: Tensor) -> Any:
    shape = tensor.shape
    if ops.is_sequence_shape_unknown(shape):
        return None
    return tuple([size if ops.isconstant(size) else None for size in shape])


def _described_value(description: Any, numbers: Iterator[int]) -> Any:
    tag, content = description
    if tag == _SEQUENCE:
        return tuple(_described_value(each, numbers) for each in content)
    if tag == _TENSOR:
        return TensorSpec.trusted(content[0], dtype_name(content[1]))
    return content if tag == _CONSTANT else GraphNumber(2 * next(numbers) + (tag == _FLOAT))


def _cast(value: Any, dtype: Any) -> Tensor:
    if not isinstance(value, Tensor):
        return ops.scalar_to_tensor(value, dtype)
    return value if value.dtype == dtype else ops.cast(value, dtype)


_NO_NUMBERS = Tensor([0.0], mindspore.float64)


def _packed(numbers: Any) -> Tensor:
    if not numbers:
        return _NO_NUMBERS
    return ops.stack([ops.scalar_to_tensor(number, mindspore.float64) for number in numbers])


def _as_tuple(outputs: Any) -> Any:
    return outputs if isinstance(outputs, tuple) else (outputs,)
