"""The wheel's primitive for an operator of `ms` that a gradient rule calls.

`ms` follows MindSpore 2.5, and the wheel has since reordered, renamed and added some arguments.
"""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import mindspore

from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.runtime.mindspore.numbers import Signature

Function = Callable[..., Any]

_COMPOSED = Path(mindspore.__file__).parent / "include/mindspore/ops/kernel/cpu/pyboost/customize"
"""Has a header for each operator that the wheel computes from others on a CPU."""


def is_composed_on_cpu(operator: str) -> bool:
    return (_COMPOSED / f"{operator}.h").exists()


def parameters_of(primitive: Any) -> list[inspect.Parameter]:
    """Those of a call, and then those that the primitive is made with."""
    has_own_init = not primitive.__init__.__qualname__.startswith("Primitive")
    methods = [primitive.__call__, primitive.__init__] if has_own_init else [primitive.__call__]
    return [
        each for method in methods for each in [*inspect.signature(method).parameters.values()][1:]
    ]


def match(
    signature: Signature, parameters: list[inspect.Parameter], tensors: Collection[str]
) -> list[int | None]:
    """For each of the wheel's `parameters`, the argument to pass, or None for its default.

    Equal names match. Any other argument takes the next free parameter that is a tensor if it is.
    """
    names = [parameter.name for parameter in parameters]
    found = {name: at for at, (name, _) in enumerate(signature) if name in names}
    for at, (name, kind) in enumerate(signature):
        if name not in names:
            is_tensor = kind == Kind.TENSOR
            free = [each for each in names if each not in found]
            if set(tensors) & set(names):  # `Cast` declares its tensor under another name.
                free = [each for each in free if (each in tensors) == is_tensor]
            if not free:
                raise OperatorError(f"has no argument like '{name}'")
            found[free[0]] = at
    for parameter in parameters:
        if parameter.name not in found and parameter.default is parameter.empty:
            raise OperatorError(f"also needs the argument '{parameter.name}'")
    return [found.get(name) for name in names]


def reordered(route: Function, order: list[int | None], defaults: list[Any]) -> Function:
    """MindSpore's `jit` compiles the function that this returns."""
    if order == [*range(len(order))]:
        return route
    sources = tuple((at, defaults[slot] if at is None else None) for slot, at in enumerate(order))

    def call(*given: Any) -> Any:
        arguments = ()
        for position, default in sources:
            arguments += (default if position is None else given[position],)
        return route(*arguments)

    return call
