"""`scf` loops whose bodies are Python functions. They carry numbers, and tensors of one shape."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from opdialect.transforms.lower_linalg.emitter import ELEMENTS, INDEX, Emitter
from opdialect.transforms.lower_linalg.scalars import (
    Int,
    Number,
    Scalar,
    Truth,
    dtype_of_number,
    select,
    size_of,
    ssa,
)
from opdialect.transforms.lower_linalg.tensors import Tensor, empty

Carried = Sequence["Tensor | Number"]


def loop_while(
    emit: Emitter, first: Carried, goes_on: Callable[..., Truth], step: Callable[..., Carried]
) -> list[Any]:
    operands = _values(emit, first, first)
    types = [value.type for value in operands]
    with emit.inside(Block(arg_types=types)) as test:
        condition = ssa(emit, goes_on(*_like(emit, test.args, first)), "bool")
        emit.add(scf.ConditionOp, [condition, *test.args])
    with emit.inside(Block(arg_types=types)) as body:
        emit.add(scf.YieldOp, _values(emit, step(*_like(emit, body.args, first)), first))
    return _like(emit, emit.add(scf.WhileOp, operands, types, [test, body]), first)


def refined(
    emit: Emitter,
    first: Tensor,
    counters: Sequence[int],
    goes_on: Callable[..., Truth],
    step: Callable[..., Carried],
) -> Tensor:
    """What one turn or more make of `first`.

    `step` takes the counters and a function that reads the tensor so far, and gives new ones.
    The first turn reads `first` itself, and not what the loop carries. IREE forgets where in its
    buffer a tensor begins that is passed into a loop.
    """

    def turn(is_first: Scalar, so_far: Tensor, *counts: Scalar) -> Carried:
        def read(position: Sequence[Int]) -> Scalar:
            return select(is_first, first[position], so_far[position])

        *counted, tensor = step(*counts, read)
        return [False, tensor, *counted]

    start = [True, empty(emit, first.shape, first.dtype), *counters]
    return loop_while(emit, start, lambda is_first, _, *counts: is_first | goes_on(*counts), turn)[
        1
    ]


def loop_over(
    emit: Emitter, start: Int, stop: Int, first: Carried, step: Callable[..., Carried]
) -> list[Any]:
    """`step` takes each position from `start`, which is not negative, and then what is carried."""
    operands = _values(emit, first, first)
    types = [value.type for value in operands]
    with emit.inside(Block(arg_types=[ELEMENTS[INDEX], *types])) as body:
        carried = step(size_of(emit, body.args[0]), *_like(emit, body.args[1:], first))
        emit.add(scf.YieldOp, _values(emit, carried, first))
    ends = [ssa(emit, each, INDEX) for each in (start, stop, 1)]
    return _like(emit, emit.add(scf.ForOp, [*ends, *operands], types, [body]), first)


def _values(emit: Emitter, carried: Sequence[Any], models: Carried) -> list[SSAValue]:
    return [
        each.as_type(model.value.type)
        if isinstance(model, Tensor)
        else ssa(emit, each, dtype_of_number(model))
        for each, model in zip(carried, models, strict=True)
    ]


def _like(emit: Emitter, values: Sequence[SSAValue], models: Carried) -> list[Any]:
    return [
        Tensor(emit, value, model.shape, model.dtype)
        if isinstance(model, Tensor)
        else Scalar(emit, value, dtype_of_number(model))
        for value, model in zip(values, models, strict=True)
    ]
