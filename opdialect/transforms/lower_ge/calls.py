"""One use of an operator on its way into the graph, and what an adapter makes of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from opdialect.dialects.ge.adapter import Adapter, Applied, Expression, Literal, Reference
from opdialect.dialects.ge.conversions import CONVERSIONS
from opdialect.dialects.ge.enums import io_format
from opdialect.dialects.ge.settings import Setting, data_type, map_elements, setting
from opdialect.dialects.ge.types import attribute_type
from opdialect.model.conversions import accept
from opdialect.model.definition import Argument, Definition
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema
from opdialect.transforms.lower_ge.graph import UNKNOWN, Graph, Tensor, retyped


class Route(NamedTuple):
    schema: Schema
    """The operator whose meaning the use has. With no adapter or decomposition, GE lacks it."""
    adapter: Adapter | None = None
    decomposition: Callable[..., Any] | None = None
    is_custom: bool = False


@dataclass
class Call:
    graph: Graph
    route: Route
    arguments: dict[str, Any]
    """Converted and promoted. A tensor list is a tuple."""
    results: list[Any]
    """For each result a tensor or a list of them. They have types, but no node yet."""
    marked_format: Any

    @property
    def definition(self) -> Definition:
        return self.route.schema.definition

    @property
    def result(self) -> Tensor:
        return self.results[0]

    def giving(self, dtype: str | None) -> "Call":
        """The same call, with its one result in another dtype."""
        return replace(self, results=[Tensor(self.graph, retyped(self.result, dtype))])

    def lowered(self) -> list[Any]:
        """The results that GE gives, in order."""
        if (decompose := self.route.decomposition) is None:
            for argument in self.definition.arguments:
                if argument.written:
                    raise OperatorError(f"a GE graph cannot write '{argument.name}' in place")
            return self.adapted()
        # One that only prepares for its adapter leaves it to that to refuse.
        for argument in self.definition.attributes if self.route.adapter is None else ():
            if isinstance(self.arguments[argument.name], Tensor):
                raise OperatorError(f"GE needs '{argument.name}' to be a constant")
        made = decompose(self, *self.arguments.values())
        return made if isinstance(made, list) else [made]

    def node(
        self, ge_type: str, like: Any = None, attributes: Mapping[str, Any] = {}, /, **inputs: Any
    ) -> Any:
        """A node whose one output, `y`, is `like` a tensor or a list; by default the result."""
        settings = {name: setting(value) for name, value in attributes.items()}
        outputs = {"y": self.result if like is None else like}
        layout = io_format((ge_type,), self.marked_format)
        return self.graph.node(ge_type, inputs, settings, outputs, layout)[0]

    def adapted(self, /, **changes: Any) -> list[Any]:
        """The adapter's node, with some arguments changed first."""
        adapter, values = self.route.adapter, self.arguments
        assert adapter is not None
        values.update(changes)
        for argument in self.definition.arguments:
            if argument.name not in adapter.covered:
                _require_default(argument, values[argument.name], adapter.ge_type)
        inputs = {name: self._input(name, expression) for name, expression in adapter.inputs}
        attributes = {
            name: value
            for name, expression in adapter.attributes
            if (value := self._attribute(name, expression))
        }
        for result in self.definition.results[: len(adapter.outputs)]:
            if not result.is_operand:
                raise OperatorError(
                    f"GE gives only tensors, and the result '{result.name}' is none"
                )
        likes = [*self.results, *[UNKNOWN] * (len(adapter.outputs) - len(self.results))]
        names = adapter.ge_type, self.definition.class_name
        given_format = values.get("format", values.get("data_format"))
        return self.graph.node(
            adapter.ge_type,
            inputs,
            attributes,
            dict(zip(adapter.outputs, likes, strict=False)),
            io_format(names, self.marked_format, given_format),
            self.route.is_custom,
        )

    def _input(self, name: str, expression: Expression) -> Any:
        try:
            value, _ = self._evaluate(expression)
        except OperatorError as error:
            raise self._inexpressible(expression, f"input '{name}'", error) from None
        if isinstance(expression, Reference) and not value:
            argument = self._argument(expression.name)
            if argument and argument.is_operand and argument.depth:
                return []
        return list(value) if type(value) is tuple and Tensor in map(type, value) else value

    def _attribute(self, name: str, expression: Expression) -> Setting | None:
        try:
            value, type_name = self._evaluate(expression)
            if isinstance(value, Tensor):
                if value.constant is None:
                    raise OperatorError("it is known only when the graph runs")
                value = value.constant
            return None if value is None else setting(value, type_name)
        except OperatorError as error:
            raise self._inexpressible(expression, f"attribute '{name}'", error) from None

    def _inexpressible(self, expression: Expression, port: str, error: Exception) -> OperatorError:
        assert self.route.adapter is not None
        return OperatorError(
            f"{expression} cannot be the {port} of {self.route.adapter.ge_type}: {error}"
        )

    def _argument(self, name: str) -> Argument | None:
        return self.definition.argument(name) if name in self.arguments else None

    def _evaluate(self, expression: Expression) -> tuple[Any, str | None]:
        """Its value, and its GE type where the value might not tell."""
        match expression:
            case Literal(value):
                return value, None
            case Reference(name):
                if (argument := self._argument(name)) is None:
                    return next(iter(self.results), None), None
                value = self.arguments[name]
                if argument.kind is Kind.DTYPE and isinstance(value, str | tuple):
                    value = map_elements(data_type, value)
                return value, attribute_type(argument)
            case Applied(name, operands):
                conversion = CONVERSIONS[name]
                values = [self._evaluate(operand)[0] for operand in operands]
                if values[0] is None and not conversion.takes_none:
                    return None, None
                return conversion.function(*values), conversion.yields


def _require_default(argument: Argument, value: Any, ge_type: str) -> None:
    default = argument.default
    if value != (default if argument.is_operand else accept(argument, default)):
        raise OperatorError(
            f"GE's {ge_type} cannot express '{argument.name}' = {value!r}, only {default!r}"
        )
