"""What ATen's operators are written with.

A function's signature is that of an overload, with ATen's names and defaults, and its body computes
the overload in `ms`. The decorator leaves the function as it is, so one body calls another as a
plain helper. Devices, layouts and memory formats are strings that no body reads.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

from opdialect.api import Constraint
from opdialect.libraries.ms.definitions import ms as _ms_library
from opdialect.model.dtypes import COMPLEXES, FLOATS, INTEGERS
from opdialect.model.kinds import Kind

ms = _ms_library.operators

Value: TypeAlias = Annotated[Any, Constraint(kind=Kind.TENSOR)]
"""A tensor that operators and `+ - * /` apply to."""
Values: TypeAlias = tuple[Value, ...]
Floating: TypeAlias = Annotated[Value, Constraint(dtypes=FLOATS)]
Inexact: TypeAlias = Annotated[Value, Constraint(dtypes=(*FLOATS, *COMPLEXES))]
Whole: TypeAlias = Annotated[Value, Constraint(dtypes=INTEGERS)]
Real: TypeAlias = Annotated[Value, Constraint(dtypes=(*INTEGERS, *FLOATS))]
Ordered: TypeAlias = Annotated[Value, Constraint(dtypes=("bool", *INTEGERS, *FLOATS))]
Mask: TypeAlias = Annotated[Value, Constraint(dtypes=("bool",))]

Ints: TypeAlias = tuple[int, ...]
IntOrInts: TypeAlias = Annotated[Ints, Constraint(casts=("int",))]
"""ATen's `int[1]` and `int[2]`, for which a caller may give one int."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Overload:
    function: Any
    numbers: tuple[str, ...]
    options: Mapping[str, Any]
    is_in_place: bool = False


OVERLOADS: dict[str, Overload] = {}
"""By PyTorch's names, such as `add.Tensor` and `relu.default`."""

RANDOM: dict[str, Any] = {"labels": {"side_effect_hidden": True}}
"""The options of an overload that draws random numbers."""


def overload(
    *names: str, numbers: tuple[str, ...] = (), in_place: bool = False, **options: Any
) -> Callable[[_Function], _Function]:
    """Makes a function the definition of some overloads, such as `add.Tensor` or `relu`.

    `numbers` names parameters that are annotated as tensors, and that these overloads take as
    numbers. `in_place` also defines `add_.Tensor` for `add.Tensor`. The other options are those of
    `Dialect.operator`.
    """

    def register(function: _Function) -> _Function:
        for name in names:
            stem, _, variant = name.partition(".")
            variant = variant or "default"
            OVERLOADS[f"{stem}.{variant}"] = Overload(function, numbers, options)
            if in_place:
                written = f"__i{stem[2:]}" if stem.startswith("__") else f"{stem}_"
                OVERLOADS[f"{written}.{variant}"] = Overload(function, numbers, options, True)
        return function

    return register


def binary(*names: str, **options: Any) -> Callable[[_Function], _Function]:
    """Defines `name.Tensor` and `name.Scalar`, which differ in the type of `other`."""

    def register(function: _Function) -> _Function:
        overload(*[f"{name}.Tensor" for name in names], **options)(function)
        scalars = [f"{name}.Scalar" for name in names]
        return overload(*scalars, numbers=("other",), **options)(function)

    return register


RULES: dict[Any, Callable[..., Any]] = {}
"""By the function of the body."""


def rule(body: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """A shape rule, where that of `body` says too little. It takes any arguments by name."""

    def register(function: _Function) -> _Function:
        RULES[body] = function
        return function

    return register
