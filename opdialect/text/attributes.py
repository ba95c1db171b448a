"""Types and attributes: interned, so that equal text gives one object, and bounded in size."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FloatAttr,
    FloatData,
    IntAttr,
    IntegerAttr,
    IntegerType,
    TensorType,
    f32,
    f64,
    i64,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from opdialect.dialects.unchecked import unchecked, unchecked_tensor
from opdialect.model import limits
from opdialect.text.constants import ConstantParser
from opdialect.text.lexer import Lexer, unquote
from opdialect.text.locations import LocationParser
from opdialect.text.resources import ResourceParser

_Attribute = TypeVar("_Attribute", bound=Attribute)

_LONGEST_TYPE = 500
_SCALAR = r"(?:[su]?i[0-9]{1,3}|b?f16|f32|f64|index)(?![\w$.])"
_PLAIN_TENSOR = re.compile(rf"tensor<((?:[0-9]{{1,18}}x|\?x)*+)({_SCALAR})>")
_match_closed_type = re.compile(rf'{_SCALAR}|tensor<[^<>"/\n]*+(?:<\w++>)?>').match
"""Types that end where the pattern does, whatever follows them."""

_match_number = re.compile(
    r"(?:(-?[0-9]{1,18})(?: : i64)?|(-?[0-9]{1,30}\.[0-9]*+(?:e[+-][0-9][0-9])?)(?: : f(32|64))?)"
    r"(?=[,}\]])"
).match


def _number(number: re.Match[str]) -> Attribute:
    if number[1]:
        return unchecked(IntegerAttr, value=unchecked(IntAttr, data=int(number[1])), type=i64)
    type = f32 if number[3] == "32" else f64
    value = unchecked(FloatData, data=type.round(float(number[2])))
    return unchecked(FloatAttr, value=value, type=type)


class AttributeParser(ConstantParser, LocationParser, ResourceParser):
    """The lower half of our parser. Its token methods are xDSL's with the indirections removed."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        # xDSL's constructor lexes one token with its own lexer, so it gets no text.
        super().__init__(context, "", name)
        self._lexer = self._parser_state.lexer = Lexer(Input(text, name))
        self.text = text
        self.types: dict[str, Any] = {}
        self._attributes: dict[str, Attribute] = {}
        self._sizes: dict[str, IntAttr] = {"?": IntAttr(DYNAMIC_INDEX)}
        self._depth = self._deepest = self._borrowed = 0
        self._alias_extents: dict[str, tuple[int, int]] = {}

    @property
    def pos(self) -> int:
        return self._parser_state.current_token.start  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def previous_end(self) -> int:
        return self._lexer.previous_end

    def seek(self, position: int) -> None:
        self._lexer.pos = position
        self._parser_state.current_token = self._lexer.lex()

    def _parse_optional_token(self, expected_kind: Any) -> Any:
        state = self._parser_state
        token = state.current_token
        if token.kind is not expected_kind:
            return None
        state.current_token = self._lexer.lex()
        return token

    def parse_optional_characters(self, text: str) -> Any:
        state = self._parser_state
        if state.current_token.text != text:
            return None
        state.current_token = self._lexer.lex()
        return text

    def parse_optional_punctuation(self, punctuation: Any) -> Any:
        return self.parse_optional_characters(punctuation)

    def parse_punctuation(self, punctuation: Any, context_msg: str = "") -> Any:
        return self.parse_optional_characters(punctuation) or super().parse_punctuation(
            punctuation, context_msg
        )

    def parse_optional_keyword(self, keyword: str) -> str | None:
        is_word = self._parser_state.current_token.kind is MLIRTokenKind.BARE_IDENT
        return self.parse_optional_characters(keyword) if is_word else None

    def parse_optional_str_literal(self) -> str | None:
        token = self._parse_optional_token(MLIRTokenKind.STRING_LIT)
        return None if token is None else unquote(token.text)

    def parse_optional_type(self) -> TypeAttribute | None:
        closed = _match_closed_type(self.text, self.pos)
        if closed and (known := self.types.get(closed[0]) or self.plain_tensor(closed[0])):
            self.seek(closed.end())
            return known
        return self._interned(super().parse_optional_type, self.types)

    def plain_tensor(self, spelling: str) -> TensorType | None:
        """A new ranked tensor type of a known element type, without going through its tokens."""
        plain = _PLAIN_TENSOR.fullmatch(spelling)
        if plain is None or (element := self.types.get(plain[2])) is None:
            return None
        sizes = self._sizes
        shape = [
            sizes.get(size) or sizes.setdefault(size, unchecked(IntAttr, data=int(size)))
            for size in plain[1].split("x")[:-1]
        ]
        tensor = self.types[spelling] = unchecked_tensor(element, shape)
        return tensor

    def known_types(self, spellings: str) -> list[Attribute] | None:
        """The types in a list without its brackets, or None unless each is known or plain."""
        known, types, start = self.types, [], ""
        for piece in spellings.split(", ") if spellings else ():
            spelling = start + piece
            if type := known.get(spelling) or self.plain_tensor(spelling):
                if spelling[0] == "(":
                    return None
                types.append(type)
                start = ""
            elif len(spelling) < _LONGEST_TYPE:
                start = f"{spelling}, "  # The comma may be inside a type, before an encoding.
            else:
                return None
        return None if start else types

    def known_results(self, spelling: str) -> list[Attribute] | None:
        """As `known_types`, for what follows an arrow: one type, or a list in brackets."""
        if spelling.startswith("(") and spelling.endswith(")"):
            return self.known_types(spelling[1:-1])
        types = self.known_types(spelling)
        return types if types and len(types) == 1 else None

    def parse_optional_attribute(self) -> Attribute | None:
        if number := _match_number(self.text, self.pos):
            self.seek(number.end())
            known = self._attributes.get(number[0])
            return (
                self._attributes.setdefault(number[0], _number(number)) if known is None else known
            )
        return self._interned(super().parse_optional_attribute, self._attributes)

    def _interned(
        self, parse: Callable[[], _Attribute | None], table: dict[str, Any]
    ) -> _Attribute | None:
        start = self.pos
        self._reach(self._depth + 1)
        self._depth += 1
        try:
            parsed = parse()
        finally:
            self._depth -= 1
        if parsed is None:
            return None
        return table.setdefault(self.text[start : self._lexer.previous_end], parsed)

    def _reach(self, depth: int) -> None:
        if depth > self._deepest:
            if depth > limits.ATTRIBUTE_NESTING:
                self.raise_error(
                    f"attributes are nested deeper than the limit of {limits.ATTRIBUTE_NESTING}"
                )
            self._deepest = depth

    def _parse_alias_def(self) -> None:
        """Measures the alias as it would print: a few lines can stand for gigabytes."""
        name, start = self._current_token.text, self.pos
        self._deepest = self._borrowed = 0
        super()._parse_alias_def()
        if self._borrowed > limits.ALIAS_CHARACTERS:
            del self.attribute_aliases[name]
            message = f"expands to more than the limit of {limits.ALIAS_CHARACTERS:,} characters"
            self.raise_error(f"alias '{name}' {message}", start)
        self._alias_extents[name] = (self._deepest, self._borrowed + self.previous_end - start)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if extent := self._alias_extents.get(("!" if is_type else "#") + attr_or_dialect_name):
            depth, characters = extent
            self._reach(self._depth + depth - 1)
            self._borrowed += characters
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def parse_shape_dimension(self, allow_dynamic: bool = True) -> int:
        start = self.pos
        size = super().parse_shape_dimension(allow_dynamic)
        if size >= 2**63:
            self.raise_error("this dimension does not fit in 64 bits", start)
        return size

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        start = self.pos
        scalar = super()._parse_optional_integer_or_float_type()
        if isinstance(scalar, IntegerType) and scalar.width.data > limits.INTEGER_BITS:
            self.raise_error(f"integers are limited to {limits.INTEGER_BITS:,} bits", start)
        return scalar
