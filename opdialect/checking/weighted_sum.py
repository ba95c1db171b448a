"""The gradient of a weighted sum of a call's float results, computed and as Python."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from numpy import ndarray

from opdialect.api.gradients import grad
from opdialect.api.loading import load
from opdialect.checking.calls import with_item
from opdialect.checking.contents import Values, arrays_in, copied
from opdialect.checking.harness import Fault, Harness, described
from opdialect.checking.spelling import Expression, value_text
from opdialect.model.built_in import BUILT_IN
from opdialect.model.definition import Definition, Port
from opdialect.model.errors import OperatorError
from opdialect.runtime.autograd.tape import DIFFERENTIABLE

EXCEPTIONS_LABEL = "gradient_exceptions"
"""Names the arguments and results through which no gradient flows by design, and the attributes
that make the gradient something else than the derivative unless they have their default."""


def labelled(definition: Definition, label: str) -> tuple[Any, ...]:
    """The names that a label lists."""
    names = dict(definition.labels).get(label, ())
    return names if isinstance(names, tuple) else (names,)


class Place(NamedTuple):
    """Where a tensor is among a call's arguments or results."""

    name: str
    position: int
    member: int | None
    """Its position within a tensor list."""

    def pick(self, values: Sequence[Any]) -> Any:
        value = values[self.position]
        return value if self.member is None else value[self.member]


def places(ports: Sequence[Port], values: Sequence[Any]) -> Iterator[Place]:
    for position, (port, value) in enumerate(zip(ports, values, strict=True)):
        if isinstance(value, ndarray):
            yield Place(port.name, position, None)
        else:
            yield from (Place(port.name, position, at) for at, _ in enumerate(arrays_in(value)))


class WeightedSum:
    """Serves any call whose float tensors are in the places of those that it was made from."""

    def __init__(self, harness: Harness, values: Values, results: Sequence[Any]) -> None:
        self._harness = harness
        self.inputs = self._differentiable(harness.definition.arguments, values)
        self.outputs = self._differentiable(harness.definition.results, results)
        # Complex values have no gradient.
        is_real = all(array.dtype.kind != "c" for array in arrays_in((values, results)))
        self.has_gradient = is_real and bool(self.inputs and self.outputs)

    def outputs_in(self, results: Sequence[Any]) -> list[Any]:
        return [place.pick(results) for place in self.outputs]

    def gradients(self, values: Values, weights: Sequence[ndarray]) -> list[ndarray]:
        """One for each of `inputs`. There is a weight for each of `outputs`."""
        ops, harness = load(BUILT_IN).stubs(), self._harness

        def total(watched: list[Any]) -> Any:
            given = self._with_inputs(copied(values), watched, ops.clone)
            results = harness.as_results(harness.stub(*given))
            terms = map(ops.mul, self.outputs_in(results), weights)
            return reduce(ops.add, map(ops.sum_ext, terms))

        try:
            with harness.calling(lambda: self.text(values, weights)):
                (gradients,) = grad(total)([place.pick(values) for place in self.inputs])
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, OperatorError) else described(error)
            message = f"the gradient rule fails: {reason}"
            raise Fault("gradient", message, self.text(values, weights)) from None
        return gradients

    def text(self, values: Values, weights: Sequence[ndarray]) -> str:
        """A call of `opdialect.grad` that gives what `gradients` gives."""
        harness = self._harness
        variables = [Expression(f"x[{at}]") for at in range(len(self.inputs))]
        given = self._with_inputs(values, variables, lambda each: Expression(f"ops.clone({each})"))
        call = harness.text(given)
        # One result needs no name, but several must come from the same call.
        is_named = len(self.outputs) > 1
        terms = []
        for place, weight in zip(self.outputs, weights, strict=True):
            output = "out" if is_named else call
            output += f"[{place.position}]" if len(harness.definition.results) > 1 else ""
            output += f"[{place.member}]" if place.member is not None else ""
            terms.append(f"ops.sum_ext(ops.mul({output}, {value_text(weight)}))")
        body = reduce("ops.add({}, {})".format, terms)
        if is_named:
            body = f"(lambda out: {body})({call})"
        inputs = ", ".join(value_text(place.pick(values)) for place in self.inputs)
        ops = f"opdialect.load({BUILT_IN!r}).stubs()"
        return f"opdialect.grad(lambda x, ops={ops}: {body})([{inputs}])"

    def _with_inputs(self, values: Values, inputs: list[Any], clone: Callable[..., Any]) -> Values:
        """`values` with `inputs` in their places. Those that the operator writes are cloned."""
        arguments, given = self._harness.definition.arguments, list(values)
        for place, value in zip(self.inputs, inputs, strict=True):
            value = clone(value) if arguments[place.position].written else value
            if place.member is not None:
                value = with_item(given[place.position], place.member, value)
            given[place.position] = value
        return tuple(given)

    def _differentiable(self, ports: Sequence[Port], values: Sequence[Any]) -> list[Place]:
        excepted = labelled(self._harness.definition, EXCEPTIONS_LABEL)
        return [
            place
            for place in places(ports, values)
            if place.name not in excepted and place.pick(values).dtype in DIFFERENTIABLE
        ]
