"""The results of a call, from as much as is known of its arguments.

It takes a stub's steps in a stub's order, on the values of `rules.partial` instead of arrays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Region

from opdialect.dialects.shapecalc.types import (
    TENSOR,
    ListType,
    kind_type,
)
from opdialect.model import scalars
from opdialect.model.conversions import (
    Unknown,
    accept,
    check_tensor,
    for_tensor,
    is_number,
    refusal,
)
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import DTYPES, SCALAR_DTYPES, group_dtype, list_dtype
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.scalars import Use
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators.outline import Outline
from opdialect.operators.partial_values import tensor_of
from opdialect.rules import partial, sizes
from opdialect.rules.partial import Opaque, Unsized, partial_tensor
from opdialect.rules.runner import Runner


class Inference:
    def __init__(self, definition: Definition, rule: Region | None) -> None:
        self.definition = definition
        arguments = definition.arguments
        names = [argument.name for argument in arguments]
        self._runner = rule and Runner(rule, names)
        self._accepters = [
            (argument, _ACCEPTERS.get(argument.kind, _accept)) for argument in arguments
        ]
        self._tensors = [
            at for at, argument in enumerate(arguments) if argument.kind is Kind.TENSOR
        ]
        self._constrained = [
            (at, arguments[at])
            for at in self._tensors
            if arguments[at].dtypes or arguments[at].ranks
        ]
        self._groups = [[*map(names.index, group)] for group in definition.dtype_groups]
        self._numbers = [
            (at, use)
            for at, argument in enumerate(arguments)
            for use in [scalars.use_of(definition.op_name, argument.name)]
            if argument.takes_number or (use is not Use.UNKNOWN and not argument.is_operand)
        ]
        self._yields_all = definition.tensor_results == definition.results

    def prepare(self, given: Sequence[Any]) -> list[Any]:
        """The arguments as the rule sees them: converted, promoted and checked."""
        values = [
            step(argument, value)
            for (argument, step), value in zip(self._accepters, given, strict=True)
        ]
        return self.settle(values)

    def convert(self, position: int, value: Any) -> Any:
        """The first step of `prepare`, for one argument."""
        argument, step = self._accepters[position]
        return step(argument, value)

    def settle(self, values: list[Any]) -> list[Any]:
        """The rest of `prepare`, in place."""
        for group in self._groups:
            self._promote(group, values)
        for at, _ in self._numbers:
            if self.definition.arguments[at].is_operand:
                values[at] = _map_tensors(values[at], _alone)
        for at, argument in self._constrained:
            if type(value := values[at]) is Tensor:
                values[at] = _checked(argument, value)
            else:
                values[at] = _map_tensors(value, lambda each, port=argument: _checked(port, each))
        return values

    def results(self, given: Sequence[Any]) -> Sequence[Any]:
        """For each result a `Tensor`, a list of them, or None if it is no tensor."""
        values = self.prepare(given)
        if self._runner is None:
            found = [
                partial.unknown(ListType(TENSOR) if result.depth else TENSOR)
                for result in self.definition.tensor_results
            ]
        else:
            found = self._runner(*values)
        self._check_numbers(given, values, found)
        if self._yields_all:
            return found
        remaining = iter(found)
        return [
            next(remaining) if result.kind is Kind.TENSOR else None
            for result in self.definition.results
        ]

    def outline(self, given: Sequence[Any]) -> Outline | None:
        """For calls that differ from this one only in their sizes, if all of it is known."""
        if self._runner is None or not self._yields_all:
            return None
        prepared = self.prepare(given)
        varying = [at for at in self._tensors if _are_tensors(given[at])]
        others = (value for at, value in enumerate(given) if at not in varying)
        if not partial.is_known(tuple(prepared)) or any(map(_has_tensor, others)):
            return None
        self._check_numbers(given, prepared, self._runner(*prepared) if self._numbers else ())
        return Outline(self._runner.compiled, prepared, varying)

    def _check_numbers(
        self, given: Sequence[Any], prepared: Sequence[Any], results: Sequence[Any]
    ) -> None:
        """Refuses the numbers that a call would, as far as the dtypes are known."""
        for at, use in self._numbers:
            if not is_number(given[at]):
                continue
            argument = self.definition.arguments[at]
            meets_result = use is Use.STORED or not argument.is_operand
            tensor = results[0] if meets_result and results else prepared[at]
            if isinstance(tensor, Tensor) and isinstance(tensor.dtype, str):
                number = _python_number(self.convert(at, given[at]))
                scalars.operand(use, argument.name, number, tensor.dtype)

    def _promote(self, group: Sequence[int], values: list[Any]) -> None:
        arguments = self.definition.arguments
        tensors, numbers, written = [], [], []
        if not any(isinstance(values[at], Tensor | tuple) for at in group):
            for at in group:
                if isinstance(values[at], _NumPyNumber):
                    values[at] = _alone(values[at])
        for at in group:
            value, argument = values[at], arguments[at]
            if argument.kind not in (Kind.TENSOR, Kind.NUMBER):
                continue
            for member in value if isinstance(value, tuple) else (value,):
                if isinstance(member, Tensor):
                    tensors.append(member.dtype)
                    if argument.written:
                        written.append((argument.name, member.dtype))
                elif member is not None:
                    numbers.append(
                        SCALAR_DTYPES.get(type(partial.sample_of(_python_number(member))))
                    )
        if not numbers and len(set(tensors)) < 2:
            return
        common: Any = Opaque()
        if all(isinstance(dtype, str) for dtype in tensors + numbers):
            common = group_dtype([arguments[at].name for at in group], tensors, numbers, written)
        for at in group:
            if arguments[at].kind is Kind.TENSOR:
                values[at] = _map_tensors(
                    values[at], lambda member: partial_tensor(getattr(member, "shape", ()), common)
                )


@dataclass(frozen=True)
class _NumPyNumber:
    """It is weak beside a tensor, as Python's numbers are, and otherwise keeps its dtype."""

    number: scalars.Number
    dtype: str


def _python_number(value: Any) -> Any:
    return value.number if isinstance(value, _NumPyNumber) else value


def _alone(value: Any) -> Any:
    """A number as the tensor that it is when no other decides its dtype."""
    if isinstance(value, _NumPyNumber):
        return Tensor((), value.dtype)
    return Tensor((), SCALAR_DTYPES[type(value)]) if type(value) in SCALAR_DTYPES else value


def _are_tensors(value: Any) -> bool:
    members = value if isinstance(value, tuple | list) else (value,)
    return bool(members) and all(isinstance(member, Tensor | TensorSpec) for member in members)


def _has_tensor(value: Any) -> bool:
    return any(map(_has_tensor, value)) if isinstance(value, tuple | list) else _are_tensors(value)


def _map_tensors(value: Any, function: Callable[[Any], Tensor]) -> Any:
    if isinstance(value, tuple):
        return tuple(map(function, value))
    return value if value is None or isinstance(value, Unknown) else function(value)


def _checked(argument: Argument, tensor: Tensor) -> Tensor:
    """A single allowed rank gives an unranked tensor that rank."""
    dtype, is_ranked = tensor.dtype, isinstance(tensor.shape, tuple)
    check_tensor(
        argument, dtype if isinstance(dtype, str) else None, tensor.ndim if is_ranked else None
    )
    if is_ranked or len(argument.ranks) != 1:
        return tensor
    return partial_tensor(tuple([sizes.fresh() for _ in range(argument.ranks[0])]), dtype)


def _accept_tensor(argument: Argument, value: Any) -> Any:
    if value is None and argument.optional:
        return None
    if not argument.depth:
        return value if type(value) is Tensor else _one_tensor(argument, value)
    if not isinstance(value, tuple | list):
        if "tensor" not in argument.casts:
            raise refusal(argument.name, "a list of tensors", value)
        value = (value,)
    return tuple(
        [each if type(each) is Tensor else _alone(_one_tensor(argument, each)) for each in value]
    )


def _one_tensor(argument: Argument, value: Any) -> Any:
    """A scalar stays one, since it takes part in promotion only by its kind."""
    if isinstance(value, TensorSpec):
        return tensor_of(value)
    if hasattr(value, "shape") and hasattr(value, "__len__"):
        return tensor_of(TensorSpec(value.shape, value.dtype))
    is_numpy_scalar = getattr(value, "shape", None) == () and hasattr(value, "dtype")
    if is_numpy_scalar and not (argument.takes_number and is_number(value)):
        return tensor_of(TensorSpec((), value.dtype))
    plain = for_tensor(argument.name, value, argument.accepted_casts)
    if isinstance(plain, tuple):
        return Tensor((len(plain),), list_dtype(plain))
    if is_numpy_scalar and type(plain) is type(value.item()) and value.dtype.name in DTYPES:
        return _NumPyNumber(plain, value.dtype.name)
    return plain


def _accept(argument: Argument, value: Any) -> Any:
    if isinstance(value, TensorSpec | Tensor):
        return _contents(argument, tensor_of(value) if isinstance(value, TensorSpec) else value)
    return accept(argument, value)


def _accept_ints(argument: Argument, value: Any) -> Any:
    """Sizes may be given by name."""
    if isinstance(value, tuple | list) and str in map(type, value):
        value = [sizes.parse_size(size) if isinstance(size, str) else size for size in value]
    return _accept(argument, value)


def _contents(argument: Argument, tensor: Tensor) -> Any:
    """What a tensor that is cast to a value holds. Only the number of its elements is known."""
    if argument.kind is Kind.ANY:
        return Opaque()
    if "tensor" not in argument.casts:
        raise OperatorError(f"'{argument.name}' must be a {argument.type_name}, got a tensor")
    type = kind_type(argument.kind, argument.depth)
    contents = partial.unknown(type)
    if isinstance(contents, Unsized) and isinstance(tensor.shape, tuple) and tensor.ndim < 2:
        contents.length = tensor.size
    return contents


_ACCEPTERS = {
    Kind.TENSOR: _accept_tensor,
    Kind.INT: _accept_ints,
    Kind.VALUE: lambda _, value: Opaque(),
}
