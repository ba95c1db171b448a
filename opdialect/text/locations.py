"""MLIR's `loc(...)`, with the forms that xDSL lacks: lines, ranges and fused metadata."""

import re
from collections.abc import Callable
from functools import cached_property, partial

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

from opdialect.dialects.literals import parse_optional_text
from opdialect.text.base_parser import BaseParser
from opdialect.text.lexer import SUFFIX_ID

_find_aliases = re.compile(rf"(#{SUFFIX_ID})\s*+=\s*+loc\s*+\(").findall


class LocationParser(BaseParser):
    def parse_location_body(self, parse_other_form: Callable[[], LocationAttr]) -> LocationAttr:
        parse_inner = partial(self.parse_location_body, parse_other_form)
        if (text := parse_optional_text(self)) is not None:
            if self.parse_optional_punctuation(":"):
                return self._parse_place(StringAttr(text))
            if self.token.text != "(":
                return NameLoc(StringAttr(text), NoneAttr())
            with self.in_parens():
                return NameLoc(StringAttr(text), parse_inner())
        if self.parse_optional_keyword("fused"):
            metadata = NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">", " after the metadata")
            members = self.parse_comma_separated_list(self.Delimiter.SQUARE, parse_inner)
            return FusedLoc(tuple(members), metadata)
        name = self.token.text
        if name[:1] == "#" and name not in self.attribute_aliases and name in self._aliases:
            # MLIR prints aliases of locations after their uses. We keep the place in the text.
            self.advance()
            return UNKNOWN_LOC
        return parse_other_form()

    @cached_property
    def _aliases(self) -> set[str]:
        return {*_find_aliases(self.text)}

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
