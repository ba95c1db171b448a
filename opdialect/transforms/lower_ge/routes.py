"""Chooses how each operator reaches GE: by an adapter, a decomposition, or as it stands."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.ge import GE
from opdialect.dialects.ge.adapter import Adapter, AdapterOp, Reference
from opdialect.dialects.ge.types import is_schema
from opdialect.model.built_in import BUILT_IN
from opdialect.model.definition import Definition, Value
from opdialect.model.errors import suggest
from opdialect.operators.context import OperatorContext, report_conflict, schema_named
from opdialect.operators.operations import top_level
from opdialect.operators.operator import Schema
from opdialect.transforms.lower_ge.calls import Route
from opdialect.transforms.lower_ge.decompositions import DECOMPOSITIONS


@cache
def shipped_adapters() -> Mapping[str, Adapter]:
    context = Context()
    context.load_dialect(GE)
    text = files(__package__ or "").joinpath("adapters.mlir").read_text(encoding="utf-8")
    ops = Parser(context, text).parse_module().ops
    return {op.payload.data.operator: op.payload.data for op in ops if isinstance(op, AdapterOp)}


def claimed_type(labels: Mapping[str, Value]) -> str | None:
    """The operator that a user's own says it is, as `type` does on MindSpore's `Custom`."""
    named = labels.get("type")
    has_own_kernel = named == "GraphKernel" or labels.get("func_type") in ("tbe", "aicpu")
    return named if isinstance(named, str) and not has_own_kernel else None


class Routes:
    def __init__(self, context: Context, module: ModuleOp, report: Report) -> None:
        self._context = context
        self._own: dict[str, AdapterOp] = {}
        self._routes: dict[Schema, Route] = {}
        for op in top_level(module):
            if isinstance(op, AdapterOp):
                self._declare(op, report)

    def _declare(self, op: AdapterOp, report: Report) -> None:
        adapter, place = op.payload.data, location_of(op)
        name = adapter.operator
        if (schema := schema_named(self._context, name)) is None:
            context = self._context
            known = context.known_op_names(name) if isinstance(context, OperatorContext) else ()
            report.error(place, f"the adapter names no operator: '{name}'{suggest(name, known)}")
            return
        for message in adapter.mismatches(schema.definition):
            report.error(place, f"adapter of {name}: {message}")
        if str((first := self._own.setdefault(name, op)).payload.data) != str(adapter):
            report_conflict(report, f"the adapter of {name}", location_of(first), place)

    def __getitem__(self, schema: Schema) -> Route:
        if schema not in self._routes:
            self._routes[schema] = self._choose(schema)
        return self._routes[schema]

    def has_route(self, schema: Schema) -> bool:
        """Whether GE can run it as it is. Of a custom node, only a label says that it can."""
        route, labels = self[schema], dict(schema.definition.labels)
        if route.is_custom and schema.definition.op_name not in self._own:
            return "type" in labels or "func_type" in labels
        return bool(route.adapter or route.decomposition)

    def _choose(self, schema: Schema) -> Route:
        definition = schema.definition
        if own := self._own.get(definition.op_name):
            return Route(schema, own.payload.data, is_custom=definition.dialect != BUILT_IN)
        if definition.dialect == BUILT_IN:
            adapter = shipped_adapters().get(definition.op_name)
            if adapter and any(adapter.mismatches(definition)):
                return Route(schema)
            return Route(schema, adapter, DECOMPOSITIONS.get(definition.name))
        if is_schema(definition):
            return Route(schema, _as_it_stands(definition, definition.name))
        claimed = claimed_type(dict(definition.labels))
        if twin := self._claimed(claimed) or self._imported(definition):
            return self[twin]
        return Route(
            schema, _as_it_stands(definition, claimed or definition.class_name), None, True
        )

    def _claimed(self, class_name: str | None) -> Schema | None:
        names = (*shipped_adapters(), *(f"{BUILT_IN}.{name}" for name in DECOMPOSITIONS))
        schemas = filter(None, (schema_named(self._context, name) for name in names if class_name))
        return next((each for each in schemas if each.definition.class_name == class_name), None)

    def _imported(self, definition: Definition) -> Schema | None:
        """The built-in operator that one read from MindSpore's own YAML is."""
        if definition.dialect != "mindspore":
            return None
        twin = schema_named(self._context, f"{BUILT_IN}.{definition.symbol}")
        return twin if twin and _outline(twin.definition) == _outline(definition) else None


def _outline(definition: Definition) -> list[tuple[str, bool]]:
    return [(argument.name, argument.is_operand) for argument in definition.arguments]


def _as_it_stands(definition: Definition, ge_type: str) -> Adapter:
    inputs, attributes = (
        tuple((port.spelling or port.name, Reference(port.name)) for port in ports)
        for ports in (definition.operands, definition.attributes)
    )
    outputs = tuple(result.spelling or result.name for result in definition.results)
    return Adapter(definition.op_name, ge_type, inputs, attributes, outputs)
