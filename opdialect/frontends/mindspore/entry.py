"""One operator's YAML entry, read into a definition."""

import re
from collections.abc import Iterator
from dataclasses import replace

from opdialect.diagnostics import Report
from opdialect.frontends.mindspore.fields import FieldReader, Fields, split_words
from opdialect.frontends.mindspore.tree import YamlNode
from opdialect.frontends.mindspore.values import LiteralError, literal_value, scalar_value
from opdialect.model.conversions import HANDLERS
from opdialect.model.definition import (
    ABSENT,
    Absent,
    Argument,
    Definition,
    Effects,
    Labels,
    Result,
    Value,
)
from opdialect.model.errors import suggest
from opdialect.model.hosts import MindSporeArgument, MindSporeOperator
from opdialect.model.kinds import Kind
from opdialect.model.validation import default_mistake

_DEVICES = ("Ascend", "CPU", "GPU", "meta")
_OPERATOR_FLAGS = ("graph_view", "bprop_expander", "composite")
_OPERATOR_LABELS = ("deprecated", "gen_opapi")
_OPERATOR_KEYS = (
    *("args", "returns", "args_signature", "class", "function", "dispatch", "view", "labels"),
    *("non-differentiable", "description", *_OPERATOR_FLAGS, *_OPERATOR_LABELS),
)
_ARGUMENT_KEYS = (
    *("dtype", "default", "prim_init", "type_cast", "arg_handler", "disable_tensor_to_scalar"),
)
_RESULT_KEYS = ("dtype", "inplace", "type_cast")
_SIGNATURE_KEYS = ("rw_write", "rw_read", "rw_ref", "dtype_group")
_DISPATCH_KEYS = ("enable", "is_comm_op", "InternalOpAscend", *_DEVICES)

_KINDS = {
    "tensor": Kind.TENSOR,
    "bool": Kind.BOOL,
    "int": Kind.INT,
    "float": Kind.FLOAT,
    "number": Kind.NUMBER,
    "str": Kind.STRING,
    "TypeId": Kind.DTYPE,
    "type": Kind.DTYPE,
    "any": Kind.ANY,
    "storage": Kind.ANY,
}
_TYPES = {name: (kind, "") for name, kind in _KINDS.items()} | {
    f"{container}[{name}]": (kind, container)
    for container in ("tuple", "list")
    for name, kind in _KINDS.items()
}
"""Each type's kind, and the container around it if there is one."""
_TYPES_IN_LOWER_CASE = {name.lower(): meaning for name, meaning in _TYPES.items()}

_KIND_HANDLERS = {"str_to_enum": Kind.ENUM, "dtype_to_type_id": Kind.DTYPE}
_CAST_HANDLERS = {
    "_scalar_tensor_to_scalar": "tensor",
    "_scalar_tensor_to_int": "tensor",
    "_scalar_tensor_to_float": "tensor",
    "_normalize_int_sequence": "tuple[tensor]",
    "generator_handler": "tuple[number]",
}
"""Handlers that only widen what a caller may give, which is what a cast says."""

_GROUP = re.compile(r"\(([^()]*)\)")


class OperatorReader(FieldReader):
    def __init__(self, dialect: str, name: str, report: Report) -> None:
        super().__init__(name, report)
        self.dialect = dialect

    def read(self, entry: YamlNode) -> Definition:
        fields = self.fields(entry, _OPERATOR_KEYS)
        self.require(entry, "the operator", _OPERATOR_KEYS, "args", "returns")
        if "returns" in fields and scalar_value(fields["returns"]) is None:
            message = f"{self.name}: 'returns' is empty; for no result, write 'returns: {{}}'"
            self.report.warning(fields["returns"].key_location, message)
        declared = self.fields(fields.get("args"))
        signature = self.fields(fields.get("args_signature"), _SIGNATURE_KEYS)
        results = tuple(
            self.result(name, node, declared)
            for name, node in self.fields(fields.get("returns")).items()
        )
        access = {
            key: self.argument_names(node, self.words(node), declared)
            for key, node in signature.items()
            if key != "dtype_group"
        }
        written = {*access.pop("rw_write", ()), *(result.inplace for result in results)}
        arguments = tuple(
            self.argument(name, node, name in written, access) for name, node in declared.items()
        )
        class_ = self.fields(fields.get("class"), ("name", "disable"))
        function = self.fields(fields.get("function"), ("name", "disable"))
        dispatch = self.fields(fields.get("dispatch"), _DISPATCH_KEYS)
        return Definition(
            self.dialect,
            self.name,
            arguments,
            results,
            # Unlike the derived name, MindSpore's lowers the capitals inside a word.
            class_name=self.text(class_.get("name"))
            or "".join(map(str.capitalize, self.name.split("_"))),
            mindspore=MindSporeOperator(
                has_class=not self.flag(class_.get("disable")),
                function_name=self.text(function.get("name")),
                has_function=not self.flag(function.get("disable")),
            ),
            dtype_groups=self.dtype_groups(signature.get("dtype_group"), declared),
            effects=Effects(
                view=self.view_base(fields.get("view"), arguments),
                collective=self.flag(dispatch.get("is_comm_op")),
            ),
            dispatch=self.flag(dispatch.get("enable")),
            devices=tuple(self.devices(dispatch)),
            differentiable=not self.flag(fields.get("non-differentiable")),
            labels=self.labels(fields, dispatch),
            doc=self.text(fields.get("description")),
            location=entry.key_location,
        )

    def argument(
        self, name: str, node: YamlNode, written: bool, access: dict[str, list[str]]
    ) -> Argument:
        errors_before = len(self.report.diagnostics)
        fields = self.fields(node, _ARGUMENT_KEYS)
        self.require(node, f"the argument '{name}'", _ARGUMENT_KEYS, "dtype")
        known_type = self.type(fields.get("dtype"))
        kind, container = known_type or (Kind.TENSOR, "")
        casts = self.casts(fields.get("type_cast"))
        handler = None
        if known_type and (handler := self.handler(fields.get("arg_handler"), kind, container)):
            if handler in _KIND_HANDLERS:
                kind, handler = _KIND_HANDLERS[handler], None
            elif handler in _CAST_HANDLERS:
                casts, handler = (*casts, _CAST_HANDLERS[handler]), None
        labels = [(key, True) for key, names in access.items() if name in names]
        if self.flag(fields.get("disable_tensor_to_scalar")):
            labels.append(("disable_tensor_to_scalar", True))
        # A default is judged only against a type that was understood.
        spelled = fields.get("default") if known_type else None
        is_doubtful = len(self.report.diagnostics) > errors_before and kind is Kind.INT
        default = ABSENT if spelled is None or is_doubtful else self.literal(spelled, kind, name)
        argument = Argument(
            name,
            kind,
            depth=1 if container else 0,
            optional=default is None,
            casts=casts,
            labels=tuple(labels),
            location=node.key_location,
            default=default,
            handler=handler,
            mindspore=MindSporeArgument(prim_init=self.flag(fields.get("prim_init"))),
            written=written,
        )
        # Checked now, while the default's own line is still known.
        if spelled is not None and (mistake := default_mistake(argument)):
            self.error(spelled.location, mistake)
            return replace(argument, default=ABSENT)
        return argument

    def result(self, name: str, node: YamlNode, declared: Fields) -> Result:
        fields = self.fields(node, _RESULT_KEYS)
        self.require(node, f"the result '{name}'", _RESULT_KEYS, "dtype")
        kind, container = self.type(fields.get("dtype")) or (Kind.TENSOR, "")
        bases = []
        if base := self.text(fields.get("inplace")):
            bases = self.argument_names(fields["inplace"], [base], declared)
        return Result(
            name,
            kind,
            depth=1 if container else 0,
            casts=self.casts(fields.get("type_cast")),
            location=node.key_location,
            inplace=bases[0] if bases else None,
        )

    def type(self, node: YamlNode | None) -> tuple[Kind, str] | None:
        if node is None or not self.is_text(node):
            return None
        return self.named_type(node, self.text(node))

    def named_type(self, node: YamlNode, text: str) -> tuple[Kind, str] | None:
        if (found := _TYPES_IN_LOWER_CASE.get("".join(text.lower().split()))) is None:
            self.error(node.location, f"unknown type '{text}'{suggest(text, _TYPES)}")
        return found

    def casts(self, node: YamlNode | None) -> tuple[str, ...]:
        if node is None:
            return ()
        types = filter(None, (self.named_type(node, word) for word in self.words(node)))
        return tuple(f"{outer}[{kind}]" if outer else kind.value for kind, outer in types)

    def handler(self, node: YamlNode | None, kind: Kind, container: str) -> str | None:
        if node is None or not (name := self.text(node)):
            return None
        if name in _KIND_HANDLERS:
            fits, wanted = kind in (Kind.INT, Kind.STRING, _KIND_HANDLERS[name]), "an int"
        elif name in HANDLERS:
            fits, wanted = container and kind is not Kind.TENSOR, "a tuple of numbers"
        elif name in _CAST_HANDLERS:
            return name
        else:
            hint = suggest(name, [*HANDLERS, *_KIND_HANDLERS, *_CAST_HANDLERS])
            return self.error(node.location, f"unknown handler '{name}'{hint}")
        if not fits:
            return self.error(node.location, f"the handler '{name}' needs {wanted} as the dtype")
        return name

    def dtype_groups(self, node: YamlNode | None, declared: Fields) -> tuple[tuple[str, ...], ...]:
        if node is None:
            return ()
        text = self.text(node)
        if split_words(_GROUP.sub("", text)):
            self.error(node.location, "expected groups in parentheses, such as (x, y), (alpha)")
        groups = (self.argument_names(node, split_words(g), declared) for g in _GROUP.findall(text))
        return tuple(tuple(group) for group in groups if group)

    def view_base(self, node: YamlNode | None, arguments: tuple[Argument, ...]) -> str | None:
        if node is None or not self.flag(node):
            return None
        for argument in arguments:
            if argument.kind is Kind.TENSOR:
                return argument.name
        return self.error(node.location, "a view needs a tensor argument as its base")

    def devices(self, dispatch: Fields) -> Iterator[tuple[str, str | None]]:
        for device in _DEVICES:
            if (node := dispatch.get(device)) is None:
                continue
            if scalar_value(node) in (None, "None"):
                yield device, None
            elif (kernel := self.text(node)) not in ("", "default"):
                yield device, kernel

    def labels(self, fields: Fields, dispatch: Fields) -> Labels:
        labels: dict[str, Value] = {}
        for key, node in self.fields(fields.get("labels")).items():
            if (value := self.literal(node, Kind.ANY, key, "label")) is not ABSENT:
                labels[key] = value
        labels |= {key: self.flag(fields[key]) for key in _OPERATOR_FLAGS if key in fields}
        for key in _OPERATOR_LABELS:
            if key in fields:
                labels.update(_flattened(key, fields[key]))
        if "InternalOpAscend" in dispatch:
            labels["InternalOpAscend"] = self.text(dispatch["InternalOpAscend"])
        return tuple(labels.items())

    def literal(
        self, node: YamlNode, kind: Kind, name: str, role: str = "default"
    ) -> "Value | Absent":
        try:
            return literal_value(node, kind)
        except LiteralError as error:
            self.error(node.location, f"bad {role} of '{name}': {error}")
            return ABSENT

    def argument_names(self, node: YamlNode, names: list[str], declared: Fields) -> list[str]:
        for name in names:
            if name not in declared:
                self.error(node.location, f"'{name}' is no argument{suggest(name, declared)}")
        return [name for name in names if name in declared]


def _flattened(path: str, node: YamlNode) -> Iterator[tuple[str, Value]]:
    """Free-form entries as labels, with dots between the keys that lead to each."""
    if isinstance(node.content, str):
        yield path, scalar_value(node)
        return
    children = node.content.items() if isinstance(node.content, dict) else enumerate(node.content)
    for key, child in children:
        yield from _flattened(f"{path}.{key}", child)
