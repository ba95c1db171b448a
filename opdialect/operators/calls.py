"""Inference as its callers want it: on specs, on a program's values, and remembered."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.dialects.shapecalc.types import kind_type
from opdialect.model.definition import Argument, Result
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators import verification
from opdialect.operators.inference import Inference
from opdialect.operators.memo import remember
from opdialect.operators.outline import Outline
from opdialect.operators.partial_values import spec_of_tensor, value_of_type
from opdialect.operators.tensor_types import scalar_class, type_of
from opdialect.rules.partial import Unsized

if TYPE_CHECKING:
    from opdialect.operators.operator import Schema

_ONLY_INT = frozenset((int,))
_OWN_KEY = frozenset((int, str, type(None)))


def _key(value: Any) -> Any:
    """Equal only for arguments that infer alike, so 1, True and 1.0 differ."""
    cls = type(value)
    if cls is TensorSpec:
        return value.key
    if cls in _OWN_KEY:
        return value
    if cls is list or cls is tuple:
        return cls, *[item.key if type(item) is TensorSpec else _key(item) for item in value]
    if cls is float or cls is bool:
        return cls, value
    raise TypeError("not remembered")


def _outline_key(value: Any, shapes: list[Any]) -> Any:
    """As `_key`, but the shapes of tensors go into `shapes`, and only their ranks into the key."""
    cls = type(value)
    if cls is TensorSpec:
        shape, dtype = value.key
        shapes.append(shape)
        return dtype, shape and len(shape)
    if cls is list or cls is tuple:
        return cls, *[_outline_key(item, shapes) for item in value]
    return cls, value


class Calls:
    def __init__(self, schema: "Schema") -> None:
        self.schema = schema
        self.definition = schema.definition
        self.inference = Inference(schema.definition, schema.rule)
        self._memo: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        self._outlines: dict[tuple[Any, ...], Outline | None] = {}
        self._has_lists = any(result.depth for result in self.definition.results)

    def infer(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
        try:
            key = (len(arguments), *map(_key, arguments))
            if keywords:
                key += (*keywords, *map(_key, keywords.values()))
        except TypeError:
            return self._infer(arguments, keywords)
        specs = self._memo.get(key) or remember(
            self._memo, key, self._infer_new(arguments, keywords)
        )
        if self._has_lists:
            return tuple([spec.copy() if type(spec) is list else spec for spec in specs])
        return specs

    def _infer_new(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
        shapes: list[Any] = []
        try:
            given = self.schema.bind(arguments, keywords) if keywords else arguments
            key = tuple([_outline_key(value, shapes) for value in given])
            outline = None
            if None not in shapes and _ONLY_INT.issuperset(map(type, chain(*shapes))):
                outline = self._outlines.get(key) or self._outline(key, arguments, keywords)
            if outline is None:
                return self._infer(arguments, keywords)
            return tuple(map(_static_spec, outline.results(shapes)))
        except OperatorError as error:
            raise error.within(self.definition.name) from None

    def _outline(
        self, key: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Outline | None:
        """Made at the second sight, since one that has sizes among its ints may never recur."""
        is_repeat = key in self._outlines
        outline = (
            self.inference.outline(self.schema.bind(arguments, keywords)) if is_repeat else None
        )
        return remember(self._outlines, key, outline)

    def _infer(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
        try:
            return tuple(map(_spec, self.inference.results(self.schema.bind(arguments, keywords))))
        except OperatorError as error:
            raise error.within(self.definition.name) from None

    def argument_values(
        self, given: Sequence[Any], value_of: Callable[[SSAValue], Any]
    ) -> list[Any]:
        """The arguments of a use, with what is known of each SSA value in its place."""

        def known(argument: Argument, value: Any) -> Any:
            if not isinstance(value, SSAValue):
                return value
            if argument.kind is Kind.TENSOR:
                if type(found := value_of(value)) is Tensor:
                    return found
                if (cls := scalar_class(value.type)) and argument.takes_number:
                    # Every dtype holds 1, so it can stand for a number that only a run will tell.
                    return found if type(found) is cls else cls(1)
                raise OperatorError(f"'{argument.name}' must be a tensor, got {value.type}")
            if argument.kind is not Kind.VALUE and not verification.fits_kind(argument, value.type):
                raise OperatorError(
                    f"'{argument.name}' must be a {argument.type_name}, got {value.type}"
                )
            return value_of(value)

        return [
            tuple([known(argument, member) for member in value])
            if argument.is_operand and isinstance(value, tuple | list)
            else known(argument, value)
            for argument, value in zip(self.definition.arguments, given, strict=True)
        ]

    def result_values(
        self, given: Sequence[Any], value_of: Callable[[SSAValue], Any]
    ) -> Sequence[Any]:
        return self.inference.results(self.argument_values(given, value_of))

    def result_types(
        self, given: Sequence[Any], value_of: Callable[[SSAValue], Any] | None
    ) -> list[Attribute | list[Attribute] | None]:
        values = self.result_values(given, value_of or value_of_type)
        return [*map(result_type, self.definition.results, values)]

    def problems(self, op: Operation) -> list[str]:
        return verification.problems(self.schema, op)


def _spec(value: Any) -> TensorSpec | list[TensorSpec] | None:
    if isinstance(value, Tensor):
        return spec_of_tensor(value)
    return [*map(spec_of_tensor, value)] if isinstance(value, tuple) else None


def _static_spec(value: Any) -> TensorSpec | list[TensorSpec] | None:
    return TensorSpec.trusted(value.shape, value.dtype) if type(value) is Tensor else _spec(value)


def result_type(result: Result, value: Any) -> Attribute | list[Attribute] | None:
    if result.kind is Kind.VALUE or isinstance(value, Unsized):
        raise OperatorError(f"the types of '{result.name}' cannot be inferred")
    if result.kind is not Kind.TENSOR:
        return kind_type(result.kind, result.depth)
    spec = _spec(value)
    return [*map(type_of, spec)] if isinstance(spec, list) else spec and type_of(spec)
