"""What the bodies of ONNX's operators are written with.

One function serves every version of an operator whose inputs and attributes it takes, by their
names in ONNX. For a parameter that a version lacks, the function's own default stands in. A
version with an argument that the function does not take gets no body, so nothing is ignored.

An input annotated as `Value` is a tensor. One that decides a shape is annotated as numbers instead,
such as `Ints` or `float`. A caller may still give a tensor for it, and the body gets its contents.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from opdialect.libraries.ms.definitions import ms as _ms_library
from opdialect.model.definition import Definition
from opdialect.model.dtypes import INT64_MAX

ms = _ms_library.operators

Value: TypeAlias = Any
"""A tensor that operators and `+ - * /` apply to."""
Values: TypeAlias = tuple[Value, ...]
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Body:
    function: Any
    versions: range
    view: str | None
    is_random: bool
    is_differentiable: bool

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    def defaults_beside(self, definition: Definition) -> dict[str, Any]:
        """The values of its parameters that one version has no argument for."""
        given = {argument.name for argument in definition.arguments}
        return {name: each.default for name, each in self.parameters.items() if name not in given}


BODIES: dict[str, list[Body]] = {}
"""By ONNX's name for the operator."""


def body(
    *op_types: str,
    since: int = 1,
    before: int = INT64_MAX,
    view: str | None = None,
    random: bool = False,
    differentiable: bool = True,
) -> Callable[[_Function], _Function]:
    """Makes a function the body of some operators, in the versions from `since` up to `before`.

    `view` names the input whose memory the result may share. Beside ONNX's arguments, the function
    may take `output_count`, which is the number of outputs that the node has, and `input_dtype`,
    which is the dtype of its first input.
    """

    def register(function: _Function) -> _Function:
        for op_type in op_types:
            entry = Body(function, range(since, before), view, random, differentiable)
            BODIES.setdefault(op_type, []).append(entry)
        return function

    return register


RULES: dict[str, Callable[..., Any]] = {}


def rule(*op_types: str) -> Callable[[_Function], _Function]:
    """A shape rule, where that of the body says too little.

    It takes any of the body's parameters by name.
    """

    def register(function: _Function) -> _Function:
        RULES.update(dict.fromkeys(op_types, function))
        return function

    return register
