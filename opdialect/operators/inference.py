"""The results of a call, from as much as is known of its arguments.

It follows the stub's `argument_steps`, on the values of `rules.partial` instead of arrays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from functools import partial as bound
from typing import Any

from xdsl.ir import Operation, Region

from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.dialects.shapecalc.regions import RequireOp
from opdialect.dialects.shapecalc.types import (
    TENSOR,
    ListType,
    kind_type,
)
from opdialect.dialects.shapecalc.values import DTypeOp, PromoteOp
from opdialect.model import scalars, sizes, unknown_sizes
from opdialect.model.conversions import (
    HANDLERS,
    Unknown,
    check_choice,
    check_dtype,
    check_range,
    check_rank,
    convert,
    for_tensor,
    is_number,
    tensor_list,
)
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import DTYPES, SCALAR_DTYPES, group_dtype, list_dtype
from opdialect.model.errors import OperatorError
from opdialect.model.hosts import MXNetOperator
from opdialect.model.kinds import Kind
from opdialect.model.scalars import Number, Use
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators.partial_values import tensor_of
from opdialect.rules import partial
from opdialect.rules.partial import Opaque, Unsized, partial_tensor
from opdialect.rules.runner import Runner

_Conversion = Callable[[Any], Any]


class Inference:
    def __init__(self, definition: Definition, rule: Region | None) -> None:
        self.definition = definition
        self.by_body: Callable[[Sequence[Any]], Sequence[Any]] | None = None
        """Gives the results of a composite from whose body no rule can be derived."""
        arguments = definition.arguments
        self.rule = rule and Runner(rule, [argument.name for argument in arguments])
        self.gives_only_tensors = definition.tensor_results == definition.results
        self._conversions: list[list[_Conversion]] = [[] for _ in arguments]
        """For each argument, the steps that need no other."""
        self._later_steps: list[Callable[[list[Any]], None]] = []
        self._checks: dict[int, _Conversion] = {}
        # A use states the count that a stub fills in, so here that argument has steps too.
        steps, _ = argument_steps(replace(definition, mxnet=MXNetOperator()))
        for step in steps.ops:
            self._follow(step)
        self._uses = {
            at: use
            for at, argument in enumerate(arguments)
            for use in [scalars.use_of(definition.op_name, argument.name)]
            if argument.takes_number or (use is not Use.UNKNOWN and not argument.is_operand)
        }
        """What the operator does with each number that has to fit a dtype."""
        self._tensors_or_numbers = [at for at, each in enumerate(arguments) if each.takes_number]

    def _follow(self, step: Operation) -> None:
        match step:
            case pyboost.HandleOp():
                self._conversions[step.argument.position].append(HANDLERS[step.handler])
            case pyboost.ConvertOp():
                argument = self.definition.arguments[step.argument.position]
                converter = _CONVERTERS.get(argument.kind, _convert)
                self._conversions[step.argument.position].append(bound(converter, argument))
            case pyboost.PromoteOp():
                group = [pyboost.argument_of(step, at).position for at in range(len(step.operands))]
                self._later_steps.append(bound(self._promote, group))
            case pyboost.CheckOp():
                position = step.argument.position
                self._checks[position] = _checker(self.definition.arguments[position], step)
                self._later_steps.append(bound(self._check, position))
            case pyboost.ArgumentOp() | pyboost.ContiguousOp():
                pass
            case _:
                raise NotImplementedError(f"inference cannot follow {step.name}")

    def prepare(self, given: Sequence[Any]) -> list[Any]:
        """The arguments as the rule sees them: converted, promoted and checked."""
        return self.settle([self.convert(at, value) for at, value in enumerate(given)])

    def convert(self, position: int, value: Any) -> Any:
        """The first steps of `prepare`, for one argument."""
        if value is None and self.definition.arguments[position].optional:
            return None
        for conversion in self._conversions[position]:
            value = conversion(value)
        return value

    def settle(self, values: list[Any]) -> list[Any]:
        """The rest of `prepare`, in place."""
        for step in self._later_steps:
            step(values)
        for at in self._tensors_or_numbers:
            values[at] = _map_tensors(values[at], _alone)
        return values

    def _check(self, position: int, values: list[Any]) -> None:
        values[position] = self._checks[position](values[position])

    def results(self, given: Sequence[Any]) -> Sequence[Any]:
        """For each result a `Tensor`, a list of them, or None if it is no tensor."""
        prepared = self.prepare(given)
        results = self.rule_results(prepared)
        for at in self._uses:
            if is_number(given[at]) and (dtype := self._dtype_met(at, prepared, results)):
                self._check_fit(at, self.convert(at, given[at]), dtype)
        return results

    def rule_results(self, prepared: Sequence[Any]) -> Sequence[Any]:
        """As `results`, but without asking whether numbers fit the dtypes that they meet."""
        if self.by_body is not None:
            return self.by_body(prepared)
        if self.rule is None:
            found = [
                partial.unknown(ListType(TENSOR) if result.depth else TENSOR)
                for result in self.definition.tensor_results
            ]
        else:
            found = self.rule(*prepared)
        if self.gives_only_tensors:
            return found
        remaining = iter(found)
        return [
            next(remaining) if result.kind is Kind.TENSOR else None
            for result in self.definition.results
        ]

    def _dtype_met(
        self, position: int, prepared: Sequence[Any], results: Sequence[Any]
    ) -> str | None:
        """The dtype that a number has to fit, if there is one and it is known."""
        if (use := self._uses.get(position)) is None:
            return None
        meets_result = use is Use.STORED or not self.definition.arguments[position].is_operand
        tensors = [result for result in results if result is not None]
        tensor = tensors[0] if meets_result and tensors else prepared[position]
        return (
            tensor.dtype if isinstance(tensor, Tensor) and isinstance(tensor.dtype, str) else None
        )

    def _check_fit(self, position: int, number: Any, dtype: str) -> None:
        name = self.definition.arguments[position].name
        scalars.operand(self._uses[position], name, _python_number(number), dtype)

    def varying_numbers(self) -> frozenset[int]:
        """The positions at which a number need not split the specialisations of the rule.

        An int does split them if the rule reads it, since it is often an axis.
        """
        if self.rule is None:
            return frozenset()
        pairs = zip(self.definition.arguments, self.rule.region.block.args, strict=True)
        return frozenset(
            value.index
            for argument, value in pairs
            if not (
                argument.depth or argument.handler or (argument.casts and not argument.is_operand)
            )
            and (
                argument.kind in (Kind.FLOAT, Kind.NUMBER, Kind.TENSOR)
                or (argument.kind.base is Kind.INT and value.first_use is None)
            )
        )

    @cached_property
    def _unread(self) -> set[int]:
        """The positions of which the rule reads at most the dtype, or which it only quotes."""
        readers = DTypeOp | PromoteOp | RequireOp
        arguments = self.rule.region.block.args if self.rule else ()
        return {
            each.index
            for each in arguments
            if all(isinstance(use.operation, readers) for use in each.uses)
        }

    def class_if_unread(self, position: int, number: Number) -> type | None:
        """The class of `number` once converted. None if the rule reads it, or it is refused."""
        if position not in self._unread:
            return None
        try:
            converted = self.convert(position, number)
            if check := self._checks.get(position):
                check(converted)
        except OperatorError:
            return None
        return type(converted)

    def number_check(
        self, position: int, example: Number, prepared: Sequence[Any], results: Sequence[Any]
    ) -> Callable[[Number], Number]:
        """Converts and checks a number that takes the place of `example` in a valid call."""
        dtype = self._dtype_met(position, prepared, results)
        is_operand = self.definition.arguments[position].is_operand
        check = None if is_operand else self._checks.get(position)
        converted_class = type(self.convert(position, example))
        if type(example) is converted_class is float and not (dtype or check):
            return float

        def checked(number: Number) -> Number:
            if type(number := self.convert(position, number)) is not converted_class:
                raise OperatorError("it is promoted as another kind of number")
            if check:
                check(number)
            if dtype:
                self._check_fit(position, number, dtype)
            return number

        return checked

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

    number: Number
    dtype: str


def _python_number(value: Any) -> Any:
    return value.number if isinstance(value, _NumPyNumber) else value


def _alone(value: Any) -> Any:
    """A number as the tensor that it is when no other decides its dtype."""
    if isinstance(value, _NumPyNumber):
        return Tensor((), value.dtype)
    return Tensor((), SCALAR_DTYPES[type(value)]) if type(value) in SCALAR_DTYPES else value


def _map_tensors(value: Any, function: Callable[[Any], Tensor]) -> Any:
    if isinstance(value, tuple):
        return tuple(map(function, value))
    return value if value is None or isinstance(value, Unknown) else function(value)


def _checker(argument: Argument, step: pyboost.CheckOp) -> _Conversion:
    name, dtypes, ranks = argument.name, step.dtypes, step.ranks
    choices, minimum, maximum = step.choices, step.minimum, step.maximum

    def checked_tensor(member: Any) -> Tensor:
        """A single allowed rank gives an unranked tensor that rank."""
        tensor = _alone(member)
        if dtypes and isinstance(tensor.dtype, str):
            check_dtype(name, tensor.dtype, dtypes)
        if ranks and isinstance(tensor.shape, tuple):
            check_rank(name, tensor.ndim, ranks)
        elif len(ranks) == 1:
            return partial_tensor(
                tuple([unknown_sizes.fresh() for _ in range(ranks[0])]), tensor.dtype
            )
        return tensor

    def checked(value: Any) -> Any:
        if argument.kind is Kind.TENSOR:
            return _map_tensors(value, checked_tensor)
        check_range(name, value, minimum, maximum)
        if choices:
            check_choice(name, value, choices)
        return value

    return checked


def _convert_tensors(argument: Argument, value: Any) -> Any:
    if not argument.depth:
        return value if type(value) is Tensor else _one_tensor(argument, value)
    members = tensor_list(argument.name, value, argument.casts)
    return tuple(
        [each if type(each) is Tensor else _alone(_one_tensor(argument, each)) for each in members]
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


def _convert(argument: Argument, value: Any) -> Any:
    if isinstance(value, TensorSpec | Tensor):
        return _contents(argument, tensor_of(value) if isinstance(value, TensorSpec) else value)
    return convert(argument.name, value, argument.kind, argument.depth, argument.accepted_casts)


def _convert_ints(argument: Argument, value: Any) -> Any:
    """Sizes may be given by name."""
    if isinstance(value, tuple | list) and str in map(type, value):
        value = [sizes.parse_size(size) if isinstance(size, str) else size for size in value]
    return _convert(argument, value)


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


_CONVERTERS = {
    Kind.TENSOR: _convert_tensors,
    Kind.INT: _convert_ints,
    Kind.VALUE: lambda _, value: Opaque(),
}
