"""`dense_resource` attributes, and the section after the module that holds their bytes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from xdsl.dialects.builtin import DenseResourceAttr, ShapedType
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from opdialect.dialects.constants import Blob, ResourceKey, TensorConstant, blob_of, is_splat
from opdialect.dialects.literals import quoted
from opdialect.text.base_parser import BaseParser

_ELIDED = "__elided__"
_WEIGHTS_ENTRY = ("opdialect", "weights")
"""Among the `external_resources`, which mlir-opt passes on as they are."""


class ResourceParser(BaseParser):
    """A key means one blob within one text, and nothing outside it."""

    weights_file: tuple[str, int] | None = None
    """The file that has the bytes which the text leaves out, and where the text names it."""

    @cached_property
    def _keys(self) -> dict[str, ResourceKey]:
        return {}

    @cached_property
    def _types(self) -> defaultdict[str, list[ShapedType]]:
        """Those that each key is used with."""
        return defaultdict(list)

    def resources_without_bytes(self) -> Iterator[tuple[ResourceKey, list[ShapedType]]]:
        for name, types in self._types.items():
            if name != _ELIDED and self._keys[name].blob is None:
                yield self._keys[name], types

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
        self._types[str(key)].append(type)
        return DenseResourceAttr.from_params(key, type)

    def parse_blob(self) -> None:
        start, key = self.pos, self._parse_key()
        self.parse_punctuation(":", " after the resource's key")
        if (literal := self.token).kind is not MLIRTokenKind.STRING_LIT:
            self.parse_str_literal()  # It says what is wrong.
        self.advance()
        try:
            blob = Blob.from_text(literal.text, margin=1)
        except ValueError as error:
            self.raise_error(str(error), start)
        if key.blob not in (None, blob):
            self.raise_error(f"the resource '{key}' is given twice", start)
        key.blob = blob

    def parse_external_resources(self) -> None:
        """All but the file of weights are notes for other tools, such as a crash's pipeline."""

        def parse_group() -> None:
            tool = self._parse_name()
            self.parse_punctuation(":")
            self.parse_comma_separated_list(self.Delimiter.BRACES, lambda: parse_entry(tool))

        def parse_entry(tool: str) -> None:
            key = self._parse_name()
            self.parse_punctuation(":")
            if (tool, key) == _WEIGHTS_ENTRY:
                start = self.pos
                self.weights_file = self.parse_str_literal(" as the file of weights"), start
            else:
                self.parse_attribute()

        self.parse_comma_separated_list(self.Delimiter.BRACES, parse_group)


class ResourceTable:
    """The resources of one printed text. Their bytes follow the module, or go to `file`.

    A constant of more than `elide_above` elements is left out.
    """

    def __init__(self, file: str | None = None, elide_above: int | None = None) -> None:
        self.tensors: dict[str, tuple[ShapedType, Blob]] = {}
        self._file = file
        self._elide_above = elide_above
        self._blobs: dict[str, Blob | None] = {"__metadata__": Blob(b"", 0)}
        """By key. The one that safetensors reserves counts as taken."""
        self._suffixes = Counter[str]()

    def key_of(self, constant: TensorConstant) -> str | None:
        """None for a constant that is printed in its line."""
        if self._is_elided(constant):
            return _ELIDED
        if not isinstance(constant, DenseResourceAttr):
            return None
        key = constant.resource_handle.data
        name, blob = str(key), blob_of(key)
        if blob is None and self._file:
            return _ELIDED  # Any other key would be looked for in the file.
        # Two inputs may have used one key for different bytes.
        while self._blobs.setdefault(name, blob) != blob:
            self._suffixes[str(key)] += 1
            name = f"{key}_{self._suffixes[str(key)]}"
        if blob is not None:
            self.tensors.setdefault(name, (constant.type, blob))
        return _spell_key(name)

    def _is_elided(self, constant: TensorConstant) -> bool:
        if self._elide_above is None or math.prod(constant.type.get_shape()) <= self._elide_above:
            return False
        return isinstance(constant, DenseResourceAttr) or not is_splat(constant)

    def section(self, of_dialects: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
        """What follows the module, in pieces. `of_dialects` has other dialects' resources."""
        blobs = {} if self._file else {key: blob.text() for key, (_, blob) in self.tensors.items()}
        tool, key = _WEIGHTS_ENTRY
        weights = {key: quoted(self._file.encode())[1:-1]} if self._file and self.tensors else {}
        parts = [
            _dictionary(
                title, [_group(name, texts) for name, texts in groups.items() if texts], "  "
            )
            for title, groups in {
                "dialect_resources": {"builtin": blobs, **of_dialects},
                "external_resources": {tool: weights},
            }.items()
            if any(groups.values())
        ]
        if parts:
            yield from ("\n{-#\n", *_joined(parts), "\n#-}\n")


# These give pieces, because one string of weights is too large to copy at each level.


def _group(name: str, texts: Mapping[str, str]) -> list[str]:
    entries = [[f'      {_spell_key(key)}: "', text, '"'] for key, text in texts.items()]
    return _dictionary(name, entries, "    ")


def _dictionary(name: str, entries: Iterable[list[str]], indent: str) -> list[str]:
    return [f"{indent}{name}: {{\n", *_joined(entries), f"\n{indent}}}"]


def _joined(entries: Iterable[list[str]]) -> list[str]:
    return [piece for entry in entries for piece in (",\n", *entry)][1:]


def _spell_key(key: str) -> str:
    return key if MLIRLexer.bare_identifier_regex.fullmatch(key) else quoted(key.encode())
