"""All of `onnx`. Only the names are read at first; an operator is read when it is first used."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

from opdialect.api import Dialect, Operator
from opdialect.api.rule_source import RuleSource
from opdialect.libraries import onnx as package
from opdialect.libraries.onnx.base import RULES
from opdialect.model.definition import irdl_name
from opdialect.model.extras import needs_extra
from opdialect.model.onnx import DIALECT, MAIN_DOMAINS, symbol_of, versioned_name
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import ATTACHED_TO_BUILT_IN

with needs_extra("onnx", "the library 'onnx'"):
    from onnx.defs import OpSchema, get_all_schemas_with_history

    from opdialect.libraries.onnx.schemas import read_schema


class OnnxLibrary(Dialect):
    """It lists each version, such as `Add_v14`. `Add` and `add` stand for the newest."""

    is_built_in = True

    def __init__(self) -> None:
        super().__init__(DIALECT)
        self._versions: dict[str, dict[int, Operator]] = {}
        self._newest: dict[str, Operator] = {}
        schemas = [each for each in get_all_schemas_with_history() if each.domain in MAIN_DOMAINS]
        for schema in sorted(schemas, key=lambda each: (each.name, each.since_version)):
            op_type, version = schema.name, schema.since_version
            operator = Operator(self, versioned_name(op_type, version), partial(self._load, schema))
            self.add(operator, symbol_of(op_type, version))
            self._versions.setdefault(op_type, {})[version] = operator
            self._newest[op_type] = self._newest[irdl_name(op_type)] = operator

    def _load(self, schema: OpSchema) -> Schema:
        definition, body = read_schema(schema)
        operator = self[definition.name]
        if body is not None:
            lacking = body.defaults_beside(definition)
            operator.attach_body(RuleSource(body.function), lacking)
            if schema.name in RULES:
                operator.attach_rule(RuleSource(RULES[schema.name]), lacking)
        return Schema(definition, kernels=ATTACHED_TO_BUILT_IN)

    def __getitem__(self, name: str) -> Operator:
        return self._newest.get(name) or super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        return name in self._newest or super().__contains__(name)

    def opset(self, opset: int) -> SimpleNamespace:
        """The operators of one opset as attributes: `opset(13).Add` is `Add_v13`."""

        def current(versions: Mapping[int, Operator]) -> Operator:
            return versions[max(version for version in versions if version <= opset)]

        present = {name: each for name, each in self._versions.items() if min(each) <= opset}
        return SimpleNamespace(**{name: current(each) for name, each in present.items()})


for _family in iter_modules(package.__path__, f"{package.__name__}."):
    import_module(_family.name)

onnx = OnnxLibrary()
