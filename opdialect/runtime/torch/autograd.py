"""Gives a call its node in PyTorch's autograd graph.

As in PyTorch's own operators, the results are computed first and the node is attached afterwards.
So the node belongs to one level of `torch.func`, and each outer level attaches its own.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _DisableAutocast, _is_any_autocast_enabled
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from opdialect.model.errors import OperatorError
from opdialect.runtime.torch.description import Description, map_tensors, with_tensors
from opdialect.runtime.torch.steps import device_of, members, tensors_in

Backward = Callable[..., Sequence[Any]]


def refuse_forward_mode(description: Description, tensors: Sequence[Tensor]) -> None:
    if forward_ad._current_level < 0 or not (description.differentiable or description.written):
        return
    if any(forward_ad.unpack_dual(each).tangent is not None for each in tensors):
        raise OperatorError("forward-mode differentiation is not supported")


def backward_of(description: Description) -> tuple[Backward | None, tuple[int, ...]]:
    """The gradient function, if there can be one, and the positions of the tensors it reads."""
    if description.gradient or description.body is None or description.is_random:
        return description.gradient, description.saved
    return _running_again(description), description.tensors


def _running_again(description: Description) -> Backward:
    """For a call that a kernel computed, where the body tells the derivative."""
    body, outputs = description.body, description.contract.outputs
    assert body is not None
    count, results = len(description.contract.arguments), sum(each.is_tensor for each in outputs)

    def backward(needed: Sequence[bool], *values: Any) -> list[Any]:
        arguments, cotangents = values[:count], tensors_in(values[count + results :])
        wanted = [at for at, flag in zip(description.tensors, needed, strict=True) if flag]
        given = tensors_in([arguments[at] for at in wanted])

        def run(*variables: Tensor) -> list[Tensor]:
            remaining, changed = iter(variables), [*arguments]
            for at in wanted:
                changed[at] = map_tensors(
                    lambda each: next(remaining) if each.is_floating_point() else each, changed[at]
                )
            for at in description.written:
                changed[at] = map_tensors(Tensor.clone, changed[at])
            found = tensors_in(description.results_of(body(device_of(changed), *changed)))
            return [each for each in found if each.is_floating_point()]

        _, pull_back = torch.func.vjp(run, *[each for each in given if each.is_floating_point()])  # pyright: ignore[reportAssignmentType, reportPrivateImportUsage]
        found = iter(pull_back([each for each in cotangents if each.is_floating_point()]))

        def gradient(argument: Tensor) -> Tensor | None:
            return next(found) if argument.is_floating_point() else None

        return [
            map_tensors(gradient, arguments[at]) if at in wanted else None
            for at in description.tensors
        ]

    return backward


class _Slot(NamedTuple):
    """Stands for a tensor in what a node keeps, so that only autograd holds the tensor itself."""

    is_saved: bool
    shape: Sequence[Any] = ()
    dtype: torch.dtype | None = None
    device: torch.device | None = None


class Recorder:
    """Attaches the nodes of one operator."""

    def __init__(
        self, description: Description, backward: Backward | None, saved: Sequence[int]
    ) -> None:
        self.description = description
        self.backward = backward
        self.saved = saved
        outputs = description.contract.outputs
        self.tensor_results = [at for at, each in enumerate(outputs) if each.is_tensor]
        self._in_place = {each.inplace for each in outputs}
        # The class gives `grad_fn` its name.
        name = description.qualified.partition("::")[2]
        self._node = type(name, (_SimpleNode if description.is_simple else _Node,), {})

    def record_simply(self, arguments: Sequence[Any], result: Tensor) -> Tensor:
        """For a simple operator, whose node need not tell tensors from lists or mind writes."""
        if not (self.description.differentiable and torch.is_grad_enabled()):
            return result
        return self._attach(*arguments, (self, result))

    def _attach(self, *inputs: Any) -> Any:
        if _are_functorch_transforms_active():
            with enable_single_level_autograd_function():
                return self._node.apply(*inputs)
        return self._node.apply(*inputs)

    def gradients(self, needed: Sequence[bool], values: Sequence[Any], is_complex: bool) -> Any:
        if self.backward is None:
            raise OperatorError("it has no gradient rule; attach one with @operator.gradient")
        if is_complex:
            raise OperatorError("no gradient can pass a complex result")
        if not _is_any_autocast_enabled():
            return self.backward(needed, *values)
        with _DisableAutocast():
            return self.backward(needed, *values)

    def record(self, arguments: Sequence[Any], compute: Callable[[], Sequence[Any]]) -> list[Any]:
        if self.description.is_simple:
            return [self.record_simply(arguments, *compute())]
        description, before, overwritten = self.description, [*arguments], []
        for at in description.written_by(arguments):
            followed = [each for each in members(arguments[at]) if self._follows(at, each)]
            if any(map(_is_variable, followed)):
                name = description.contract.arguments[at]
                raise OperatorError(
                    f"'{name}' is written in place, but is a leaf that requires grad"
                )
            if at in self.saved and (at in self._in_place or not description.is_built_in):
                before[at] = map_tensors(Tensor.clone, arguments[at])
            elif at in self.saved:
                before[at] = map_tensors(lambda each: each.detach().clone(), arguments[at])
            if at not in self._in_place:
                overwritten += followed
        results = [*compute()]
        call = _Call(self, arguments, before, results, overwritten)
        tensors = tensors_in(arguments)
        # PyTorch wants a written view to be the first input of its node.
        written = {id(each) for each in description.written_tensors(arguments)}
        call.order = sorted(range(len(tensors)), key=lambda at: id(tensors[at]) not in written)
        inputs = [tensors[at] for at in call.order]
        return with_tensors(results, self._attach(*inputs, call))

    def _follows(self, position: int, written: Tensor) -> bool:
        """Whether autograd hears of a write. State kept beside the results is a constant."""
        description = self.description
        if position in self._in_place or not description.contract.outputs:
            return True
        return written.requires_grad and not description.is_built_in


def _is_variable(tensor: Tensor) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return base.requires_grad and base.is_leaf


class _Call:
    """One call, on its way into its node."""

    def __init__(
        self,
        recorder: Recorder,
        arguments: Sequence[Any],
        before: Sequence[Any],
        results: Sequence[Any],
        overwritten: Sequence[Tensor],
    ) -> None:
        """`before` has copies of written arguments. `overwritten` are written, but no results."""
        self.recorder = recorder
        self.arguments = arguments
        self.before = before
        self.results = results
        self.overwritten = overwritten
        self.order: list[int] = []
        """For each input of the node, its position among the tensors of the arguments."""


def _map_slots(function: Callable[[_Slot], Any], value: Any) -> Any:
    if type(value) is _Slot:
        return function(value)
    if isinstance(value, tuple | list):
        return tuple([_map_slots(function, member) for member in value])
    return value


class _SimpleNode(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        recorder, result = inputs[-1]
        values = [*inputs[:-1], result]
        ctx.save_for_backward(*[values[at] for at in recorder.saved])
        for at in (*recorder.description.tensors, -1):
            values[at] = None
        ctx.recorder, ctx.values = recorder, values
        return result

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        recorder, values, flags = ctx.recorder, [*ctx.values, cotangent], ctx.needs_input_grad
        positions = recorder.description.tensors
        for at, tensor in zip(recorder.saved, ctx.saved_tensors, strict=True):
            values[at] = tensor
        try:
            found = recorder.gradients(
                [flags[at] for at in positions], values, cotangent.is_complex()
            )
        except OperatorError as error:
            raise error.within(recorder.description.name) from None
        outgoing: list[Tensor | None] = [None] * len(flags)
        for at, gradient in zip(positions, found, strict=True):
            if flags[at]:
                outgoing[at] = gradient
        return tuple(outgoing)


class _Node(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        call: _Call = inputs[-1]
        recorder, saved = call.recorder, []
        values = [*call.before, *(call.results[at] for at in recorder.tensor_results)]

        def slot(tensor: Tensor, is_saved: bool) -> _Slot:
            if is_saved:
                saved.append(tensor)
            return _Slot(is_saved, tensor.shape, tensor.dtype, tensor.device)

        ctx.recorder, ctx.order = recorder, call.order
        ctx.values = [
            map_tensors(lambda each, at=at: slot(each, at in recorder.saved), value)
            for at, value in enumerate(values)
        ]
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        outputs = (*tensors_in(call.results), *call.overwritten)
        if recorder.description.written:
            ctx.mark_dirty(*[each for each in outputs if any(each is given for given in inputs)])
        ctx.overwritten = len(call.overwritten)
        return outputs

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor | None) -> tuple[Tensor | None, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        outgoing: list[Tensor | None] = [None] * len(ctx.order)
        description: Description = ctx.recorder.description
        if description.differentiable and any(each is not None for each in incoming):
            needed = [False] * len(ctx.order)
            for position, flag in zip(ctx.order, ctx.needs_input_grad, strict=False):
                needed[position] = flag
            try:
                outgoing = _gradients(ctx, needed, incoming)
            except OperatorError as error:
                raise error.within(description.name) from None
        return (*[outgoing[position] for position in ctx.order], None)


def _gradients(ctx: Any, needed: Sequence[bool], incoming: Sequence[Any]) -> list[Any]:
    """One for each tensor among the arguments."""
    recorder: Recorder = ctx.recorder
    description = recorder.description
    if any(each is not None for each in incoming[len(incoming) - ctx.overwritten :]):
        raise OperatorError("no gradient can pass an argument that is written but not returned")
    saved, cotangents, flags = iter(ctx.saved_tensors), iter(incoming), iter(needed)

    def cotangent(result: _Slot) -> Tensor:
        if (given := next(cotangents)) is None:
            return torch.zeros(result.shape, dtype=result.dtype, device=result.device)
        return given

    values = _map_slots(lambda slot: next(saved) if slot.is_saved else None, ctx.values)
    results = ctx.values[len(description.contract.arguments) :]
    counts = [_count(ctx.values[at]) for at in description.tensors]
    wanted = tuple([any([next(flags) for _ in range(count)]) for count in counts])  # noqa: C419
    is_complex = any(each is not None and each.is_complex() for each in incoming)
    found = recorder.gradients(wanted, (*values, *_map_slots(cotangent, results)), is_complex)
    gradients: list[Any] = []
    for gradient, count in zip(found, counts, strict=True):
        gradients += [None] * count if gradient is None or not count else members(gradient)
    return [each if flag else None for each, flag in zip(gradients, needed, strict=True)]


def _count(value: Any) -> int:
    return 1 if type(value) is _Slot else len(members(value))
