"""What each operator is called in a model, which has only one version of each domain."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onnx import defs
from xdsl.context import Context
from xdsl.dialects import func

from opdialect.model import onnx
from opdialect.model.definition import Definition
from opdialect.model.errors import OperatorError
from opdialect.operators.attributes import value_of
from opdialect.operators.context import schema_named
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse, Schema

_OLDEST_OPSET = 13
"""For a program that was not imported, and whose operators leave the choice open."""


class Operators:
    def __init__(self, context: Context, main: func.FuncOp) -> None:
        self._context = context
        self._names = _entries(main, onnx.OPERATORS_ATTRIBUTE)
        imported = _entries(main, onnx.OPSETS_ATTRIBUTE)
        self.opsets: dict[str, int] = {
            "" if domain in onnx.MAIN_DOMAINS else domain: version
            for domain, version in imported.items()
        }
        if "" not in self.opsets:
            used = (op.SCHEMA for op in program_operations(main) if isinstance(op, OperatorUse))
            self.opsets[""] = max([_OLDEST_OPSET, *_versions(dict.fromkeys(used))])
        self.custom: list[Schema] = []
        """The operators written so far that are not ONNX's own."""

    def name_of(self, schema: Schema) -> tuple[str, str]:
        """Its domain, and its name there."""
        definition = schema.definition
        if standard := onnx.standard_operator(definition):
            return "", standard[0]
        if schema.is_built_in:
            raise OperatorError(f"'{definition.op_name}' is no operator of ONNX")
        domain, op_type = self._names.get(definition.op_name, (definition.dialect, definition.name))
        self.opsets.setdefault(domain, 1)
        if schema not in self.custom:
            self.custom.append(schema)
        return domain, op_type

    def in_opset(self, definition: Definition, arguments: Mapping[str, Any]) -> Definition:
        """The version that the model's opset has, provided that it means the same for this use."""
        if (standard := onnx.standard_operator(definition)) is None:
            return definition
        (op_type, version), opset = standard, self.opsets[""]
        if not defs.has(op_type, opset):
            raise OperatorError(f"the model has opset {opset}, which lacks {op_type}")
        if (current := defs.get_schema(op_type, opset).since_version) == version:
            return definition
        schema = schema_named(self._context, f"{onnx.DIALECT}.{onnx.symbol_of(op_type, current)}")
        if schema is None or not _means_the_same(definition, schema.definition, arguments):
            raise OperatorError(
                f"the model has opset {opset}, where {op_type}_v{current} cannot stand for this "
                f"{definition.name}"
            )
        return schema.definition


def _entries(main: func.FuncOp, name: str) -> dict[str, Any]:
    entries = getattr(main.attributes.get(name), "data", None)
    is_dictionary = isinstance(entries, Mapping)
    return {key: value_of(value) for key, value in entries.items()} if is_dictionary else {}


def _versions(schemas: Iterable[Schema]) -> Iterator[int]:
    """Of ONNX's operators among them, and in the bodies of the user's."""
    pending = [*schemas]
    for schema in pending:
        if standard := onnx.standard_operator(schema.definition):
            yield standard[1]
        elif not schema.is_built_in:
            pending += [each for each in schema.callees if each not in pending]


def _means_the_same(used: Definition, other: Definition, arguments: Mapping[str, Any]) -> bool:
    """Versions that share a body differ only in the arguments that they have."""
    bodies = {dict(each.labels).get(onnx.BODY_LABEL) for each in (used, other)}
    if None in bodies or len(bodies) > 1:
        return False
    kept = {each.name for each in other.arguments}
    dropped = (each for each in used.arguments if each.name not in kept)
    needed = (each for each in other.arguments if not each.optional and each.name in arguments)
    return all(arguments[each.name] == each.default for each in dropped) and all(
        arguments[each.name] is not None for each in needed
    )
