"""MLIR's `loc(...)`, with the forms that xDSL lacks: lines, ranges and fused metadata."""

import re
from functools import cached_property

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.parser import Parser

from opdialect.dialects.literals import parse_optional_text
from opdialect.text.lexer import SUFFIX_ID

_find_aliases = re.compile(rf"(#{SUFFIX_ID})\s*+=\s*+loc\s*+\(").findall


class LocationParser(Parser):
    def _parse_location(self) -> LocationAttr:
        if (text := parse_optional_text(self)) is not None:
            if self.parse_optional_punctuation(":"):
                return self._parse_place(StringAttr(text))
            if self._current_token.text != "(":
                return NameLoc(StringAttr(text), NoneAttr())
            with self.in_parens():
                return NameLoc(StringAttr(text), self._parse_location())
        if self.parse_optional_keyword("fused"):
            metadata = NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">", " after the metadata")
            members = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(tuple(members), metadata)
        name = self._current_token.text
        if name[:1] == "#" and name not in self.attribute_aliases and name in self._aliases:
            # MLIR prints aliases of locations after their uses. We keep the place in the text.
            self._consume_token()
            return UNKNOWN_LOC
        return super()._parse_location()

    @cached_property
    def _aliases(self) -> set[str]:
        return {*_find_aliases(self.lexer.input.content)}

    def _parse_place(self, file: StringAttr) -> FileLineColLoc:
        """`line`, `line:column`, `line:column to :column` or `line:column to line:column`."""
        line = self._parse_position()
        if not self.parse_optional_punctuation(":"):
            return FileLineColLoc(file, IntAttr(line), IntAttr(0))
        column = self._parse_position()
        if self.parse_optional_keyword("to"):
            # A diagnostic points at the start, and xDSL has no place for the end.
            self.parse_optional_integer(allow_boolean=False, allow_negative=False)
            self.parse_punctuation(":", " before the last column")
            self._parse_position()
        return FileLineColLoc(file, IntAttr(line), IntAttr(column))

    def _parse_position(self) -> int:
        return self.parse_integer(allow_boolean=False, allow_negative=False)
