"""`dense_resource` attributes, and the section after the module that holds their bytes."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from xdsl.dialects.builtin import DenseResourceAttr, ShapedType
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from opdialect.dialects.constants import Blob, ResourceKey, blob_of
from opdialect.dialects.literals import quoted
from opdialect.text.base_parser import BaseParser


class ResourceParser(BaseParser):
    """A key means one blob within one text, and nothing outside it."""

    @cached_property
    def _keys(self) -> dict[str, ResourceKey]:
        return {}

    def _parse_name(self) -> str:
        return self.expect(self.parse_optional_identifier_or_str_literal, "expected a key")

    def _parse_key(self) -> ResourceKey:
        name = self._parse_name()
        return self._keys.setdefault(name, ResourceKey(name))

    def parse_dense_resource(self) -> DenseResourceAttr:
        with self.in_angle_brackets():
            key = self._parse_key()
        self.parse_punctuation(":", " and a type after the resource")
        start, type = self.pos, self.parse_type()
        if not isinstance(type, ShapedType):
            self.raise_error("a resource needs a type with a shape", start)
        return DenseResourceAttr.from_params(key, type)

    def parse_blob(self) -> None:
        start, key = self.pos, self._parse_key()
        self.parse_punctuation(":", " after the resource's key")
        try:
            blob = Blob.from_text(self.parse_str_literal())
        except ValueError as error:
            self.raise_error(str(error), start)
        if key.blob not in (None, blob):
            self.raise_error(f"the resource '{key}' is given twice", start)
        key.blob = blob

    def skip_external_resources(self) -> None:
        """Notes for other tools, such as the pipeline of a crash. No operation refers to them."""

        def skip_entry() -> None:
            self._parse_name()
            self.parse_punctuation(":")
            if self.token.kind is MLIRTokenKind.L_BRACE:
                self.parse_comma_separated_list(self.Delimiter.BRACES, skip_entry)
            else:
                self.parse_attribute()

        self.parse_comma_separated_list(self.Delimiter.BRACES, skip_entry)


class ResourceTable:
    """Gives each blob of one printed text its own key, since two inputs may have used the same."""

    def __init__(self) -> None:
        self._blobs: dict[str, Blob | None] = {}

    def spell(self, key: str) -> str:
        name, blob, suffix = str(key), blob_of(key), 0
        while self._blobs.setdefault(name, blob) != blob:
            suffix += 1
            name = f"{key}_{suffix}"
        return _spell_key(name)

    def texts(self) -> dict[str, str]:
        return {key: blob.text() for key, blob in self._blobs.items() if blob}


def resource_section(resources: Iterable[tuple[str, Mapping[str, str]]]) -> str:
    """From each dialect's name and the texts of its resources. Empty if there are none."""
    groups: list[str] = []
    for dialect, texts in resources:
        if entries := [f'      {_spell_key(key)}: "{text}"' for key, text in texts.items()]:
            groups.append(f"    {dialect}: {{\n" + ",\n".join(entries) + "\n    }")
    if not groups:
        return ""
    return "\n{-#\n  dialect_resources: {\n" + ",\n".join(groups) + "\n  }\n#-}\n"


def _spell_key(key: str) -> str:
    return key if MLIRLexer.bare_identifier_regex.fullmatch(key) else quoted(key.encode())
