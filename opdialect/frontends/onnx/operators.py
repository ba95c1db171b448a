"""Which operator a node means: one of ONNX's own, a user's, or one that is only known by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, TypeAlias

from onnx import AttributeProto, ModelProto, NodeProto, defs

from opdialect.diagnostics import Report
from opdialect.frontends.importing.custom_operators import CustomOperators
from opdialect.frontends.onnx.attributes import ATTRIBUTE_KINDS
from opdialect.frontends.onnx.nodes import NodeForm
from opdialect.frontends.onnx.wire import checked_text
from opdialect.model import onnx
from opdialect.model.definition import Argument, Definition, Result, irdl_name
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.operators.context import OperatorContext
from opdialect.operators.operator import Schema

OnnxSchema: TypeAlias = Any
"""An `onnx.defs.OpSchema`, whose type stubs leave out all that concerns functions."""


class Operators:
    def __init__(self, model: ModelProto, context: OperatorContext, report: Report) -> None:
        self._model = model
        self._context = context
        self._forms: dict[tuple[str, str, int], NodeForm] = {}
        self.custom = CustomOperators(context, report, "_domain")
        self.custom_names: dict[str, tuple[str, str]] = {}
        """The domain and name of each operator that is not ONNX's own, by its name in the IR."""

    def form(self, domain: str, op_type: str, opset: int) -> NodeForm:
        key = (domain, op_type, opset)
        if key not in self._forms:
            self._forms[key] = self._standard(*key) or NodeForm(self._custom(domain, op_type))
        return self._forms[key]

    def is_defined(self, domain: str, op_type: str) -> bool:
        """Whether a user's definition takes the place of the model's own function."""
        return self._context.declared(f"{irdl_name(domain)}.{irdl_name(op_type)}") is not None

    def known_only_by_function(self, domain: str, op_type: str, opset: int) -> OnnxSchema | None:
        """ONNX's schema, if it has a function, and neither we nor the user have a definition."""
        if not domain:
            form = self.form(domain, op_type, opset)
            schema = None if form.has_rule else form.original
        elif defs.has(op_type, opset, domain):
            is_defined = self.is_defined(domain, op_type)
            schema = None if is_defined else defs.get_schema(op_type, opset, domain)
        else:
            return None
        return schema if schema and _has_function(schema) else None

    def _standard(self, domain: str, op_type: str, opset: int) -> NodeForm | None:
        if domain:
            return None
        if opset > (newest := defs.onnx_opset_version()):
            raise OperatorError(f"opset {opset} needs a newer onnx; this one knows up to {newest}")
        if not defs.has(op_type):
            return None
        if opset < 1 or not defs.has(op_type, opset):
            raise OperatorError(f"opset {opset} does not have '{op_type}' yet")
        original = defs.get_schema(op_type, opset)
        name = f"{onnx.DIALECT}.{onnx.symbol_of(op_type, original.since_version)}"
        if (schema := self._context.schema(name)) is None:
            raise OperatorError(f"an earlier input defines the dialect 'onnx' without '{name}'")
        return NodeForm(schema, original)

    def _custom(self, domain: str, op_type: str) -> Schema:
        describe = partial(self._undefined, domain, op_type)
        schema = self.custom.schema(irdl_name(domain or "ai.onnx"), irdl_name(op_type), describe)
        name = schema.definition.op_name
        if (first := self.custom_names.setdefault(name, (domain, op_type))) != (domain, op_type):
            raise OperatorError(f"it would be '{name}', as '{first[1]}' of '{first[0]}' is")
        return schema

    def _undefined(self, domain: str, op_type: str, dialect: str) -> Definition:
        nodes = self._nodes[domain, op_type]
        inputs = [
            Argument(f"input{at}", optional=True, default=None)
            for at in range(max((len(node.input) for node in nodes), default=0))
        ]
        attributes = {each.name: each for node in nodes for each in node.attribute}
        arguments = (*inputs, *map(_attribute, attributes.values()))
        return Definition(dialect, op_type, arguments, (Result("outputs", depth=1),))

    @cached_property
    def _nodes(self) -> dict[tuple[str, str], list[NodeProto]]:
        found: dict[tuple[str, str], list[NodeProto]] = defaultdict(list)
        for holder in (self._model.graph, *self._model.functions):
            for node in with_nested(holder.node):
                found[domain_of(node.domain), node.op_type].append(node)
        return found


def _has_function(schema: OnnxSchema) -> bool:
    return schema.has_function or schema.has_context_dependent_function


def domain_of(spelling: str) -> str:
    return "" if spelling in onnx.MAIN_DOMAINS else checked_text(spelling)


def with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from with_nested(attribute.g.node)


def _attribute(example: AttributeProto) -> Argument:
    kind, depth = ATTRIBUTE_KINDS.get(example.type, (Kind.ANY, 0))
    labels = onnx.role_labels(onnx.Role.ATTRIBUTE) if kind is Kind.TENSOR else ()
    return Argument(
        checked_text(example.name), kind, depth, optional=True, default=None, labels=labels
    )
