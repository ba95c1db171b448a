"""Which operator a node means: one of `aten`, a user's, or one that is only known by name."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from opdialect.diagnostics import Report
from opdialect.frontends.importing.custom_operators import CustomOperators
from opdialect.frontends.torch.records import Record, field, variant
from opdialect.model import aten
from opdialect.model.built_in import built_in_library
from opdialect.model.definition import Argument, Definition, Result, irdl_name
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.limits import PT2_NESTING
from opdialect.operators.context import OperatorContext
from opdialect.operators.operator import Schema

PREFIX = "torch.ops."
_EXTRA = "_extra"
"""What `aten` lacks is in `aten_extra`, where a user can define it."""


def custom_name(operator: str) -> tuple[str, str]:
    """The dialect and the symbol under which a user defines an operator such as `my.op.default`."""
    namespace, _, overload = operator.partition(".")
    dialect = aten.DIALECT + _EXTRA if namespace == aten.DIALECT else irdl_name(namespace)
    return dialect, aten.symbol_of(overload)


class Operators:
    def __init__(self, graph: Record, context: OperatorContext, report: Report) -> None:
        self._graph = graph
        self._context = context
        self._schemas: dict[str, Schema] = {}
        self.custom = CustomOperators(context, report, _EXTRA)

    def schema(self, target: str) -> Schema:
        """For a target such as `torch.ops.aten.add.Tensor`."""
        if target not in self._schemas:
            namespace, _, overload = target.removeprefix(PREFIX).partition(".")
            if not target.startswith(PREFIX) or not overload:
                raise OperatorError(f"the function '{target}' is not supported")
            found = self.of_aten(overload) if namespace == aten.DIALECT else None
            self._schemas[target] = found or self._custom(target, overload)
        return self._schemas[target]

    def is_defined(self, target: str) -> bool:
        """Whether a user has defined it."""
        name = ".".join(custom_name(target.removeprefix(PREFIX)))
        return self._context.schema(name) is not None

    def of_aten(self, overload: str) -> Schema | None:
        if (operator := built_in_library(aten.DIALECT).get(overload)) is None:
            return None
        if (schema := self._context.schema(name := operator.definition.op_name)) is None:
            raise OperatorError(f"an earlier input defines the dialect 'aten' without '{name}'")
        return schema

    def _custom(self, target: str, overload: str) -> Schema:
        dialect, symbol = custom_name(target.removeprefix(PREFIX))
        describe = partial(self._undefined, target, aten.identifier_of(overload), symbol)
        return self.custom.schema(dialect, symbol, describe)

    def _undefined(self, target: str, name: str, symbol: str, dialect: str) -> Definition:
        arguments: dict[str, Argument] = {}
        for node in self._nodes[target]:
            for each in field(node, "inputs", list):
                found = _argument(field(each, "name", str), variant(each.get("arg"), "arg")[0])
                if found.name not in arguments or found.is_operand:
                    arguments[found.name] = found
        # Nothing says what it writes, so no pass may drop or merge one that is named as in place.
        labels = (("side_effect_mem", True),) if symbol.endswith("_") else ()
        results = (Result("outputs", depth=1),) if self._has_results(target) else ()
        return Definition(
            dialect, name, tuple(arguments.values()), results, symbol=symbol, labels=labels
        )

    def _has_results(self, target: str) -> bool:
        outputs = (each for node in self._nodes[target] for each in field(node, "outputs", list))
        return any(variant(each, "output")[0] != "as_none" for each in outputs)

    @cached_property
    def _nodes(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = defaultdict(list)
        for node in _with_nested(self._graph, 0):
            found[field(node, "target", str)].append(node)
        return found


def _with_nested(graph: Record, depth: int) -> Iterator[Record]:
    for node in field(graph, "nodes", list):
        yield node
        for each in field(node, "inputs", list):
            kind, value = variant(field(each, "arg", dict), "arg")
            if kind == "as_graph" and depth < PT2_NESTING:
                yield from _with_nested(field(value, "graph", dict), depth + 1)


def _argument(name: str, example: str) -> Argument:
    is_tensor = example.endswith(("tensor", "tensors"))
    depth = int(is_tensor and example.endswith("s"))
    kind = Kind.TENSOR if is_tensor else Kind.ANY
    return Argument(name, kind, depth, optional=True, default=None)
