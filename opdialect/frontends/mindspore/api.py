"""The entries of MindSpore's `api_def` folder: public names, and the operators behind each."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath

from opdialect.diagnostics import Report
from opdialect.frontends.mindspore.fields import FieldReader
from opdialect.frontends.mindspore.tree import YamlNode
from opdialect.model.definition import Definition, irdl_name
from opdialect.model.errors import suggest
from opdialect.model.overloads import Overload, OverloadSet

DEPRECATED = "deprecated"
"""The folder of signatures that describe Python methods, and define no operator."""

_KEYS = (
    *("op_yaml", "interface", "kwonlyargs", "varargs", "py_method", "disable_scalar_tensor"),
    *("Ascend", "CPU", "GPU"),
)
_INTERFACES = ("function", "tensor")


def is_public_name(entry: YamlNode) -> bool:
    content = entry.content
    if isinstance(content, list):
        return any(isinstance(each.content, dict) and "op_yaml" in each.content for each in content)
    return isinstance(content, dict) and ("op_yaml" in content or "alias" in content)


def read_public_names(
    entries: Iterable[tuple[str, YamlNode]],
    dialect: str,
    definitions: Iterable[Definition],
    docs: Mapping[str, str],
    report: Report,
) -> list[OverloadSet]:
    """An entry names its operators by their files, which may be in this source or in another."""
    by_file = {PurePath(d.location.file).name: d.op_name for d in definitions if d.location}
    sets: list[OverloadSet] = []
    aliases: list[tuple[_NameReader, YamlNode]] = []
    for name, entry in entries:
        reader = _NameReader(name, report, dialect, by_file)
        if isinstance(entry.content, dict) and "alias" in entry.content:
            aliases.append((reader, reader.fields(entry, ["alias"])["alias"]))
        else:
            sets.append(replace(reader.read(entry), doc=docs.get(name, "").strip()))
    places = {each.name: at for at, each in enumerate(sets)}
    for reader, node in aliases:
        if (at := places.get(target := reader.text(node))) is None:
            message = f"the alias '{reader.name}' is left out, because there is no '{target}'"
            report.warning(node.location, message + suggest(target, places))
        else:
            sets[at] = replace(sets[at], aliases=(*sets[at].aliases, reader.name))
    return [each for each in sets if each.overloads]


class _NameReader(FieldReader):
    def __init__(self, name: str, report: Report, dialect: str, by_file: Mapping[str, str]) -> None:
        super().__init__(name, report)
        self.dialect = dialect
        self.by_file = by_file

    def read(self, entry: YamlNode) -> OverloadSet:
        members = entry.content if isinstance(entry.content, list) else [entry]
        overloads = tuple(filter(None, map(self.overload, members)))
        place = entry.key_location
        return OverloadSet(self.dialect, self.name, overloads, location=place)

    def overload(self, node: YamlNode) -> Overload | None:
        fields = self.fields(node, _KEYS)
        self.require(node, "the overload", _KEYS, "op_yaml", "interface")
        if "op_yaml" not in fields or "interface" not in fields:
            return None
        file = PurePath(self.text(fields["op_yaml"]))
        if file.parent.name == DEPRECATED:
            return None
        interfaces = [word.lower() for word in self.words(fields["interface"])]
        if not interfaces or not {*interfaces} <= {*_INTERFACES}:
            return self.error(fields["interface"].location, "expected function, tensor or both")
        by_convention = f"{self.dialect}.{irdl_name(file.stem.removesuffix('_op'))}"
        return Overload(
            self.by_file.get(file.name, by_convention),
            keyword_only=tuple(self.words(fields["kwonlyargs"]) if "kwonlyargs" in fields else ()),
            variadic=self.text(fields.get("varargs")) or None,
            is_function="function" in interfaces,
            is_method="tensor" in interfaces,
            location=fields["op_yaml"].location,
        )
