"""xDSL's parser on our lexer, with public access to its tokens and limits on what it builds."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import TypeAttribute
from xdsl.parser import Parser
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from opdialect.model import limits
from opdialect.text.lexer import Lexer, Token, unquote

_Parsed = TypeVar("_Parsed")

_match_too_many_dimensions = re.compile(rf"(?:[0-9?]++\s*+x\s*+){{{limits.RANK + 1}}}").match


class BaseParser(Parser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        # xDSL's constructor lexes one token with its own lexer, so it gets no text.
        super().__init__(context, "", name)
        self._lexer = self._parser_state.lexer = Lexer(Input(text, name))
        self.text = text
        self._depth = self._deepest = 0
        """How deeply attributes nest at this point, and have nested so far."""
        self._expanded = 0
        """The characters that the aliases used so far stand for."""
        self._alias_extents: dict[str, tuple[int, int]] = {}
        """The depth and the characters of each alias, once it is expanded."""

    @property
    def pos(self) -> int:
        return self._parser_state.current_token.start  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def token(self) -> Token:
        """The next one to be read."""
        return self._parser_state.current_token  # pyright: ignore[reportReturnType]

    @property
    def previous_end(self) -> int:
        return self._lexer.previous_end

    def seek(self, position: int) -> None:
        self._lexer.pos = position
        self._parser_state.current_token = self._lexer.lex()

    def advance(self) -> None:
        self._parser_state.current_token = self._lexer.lex()

    def parse_optional_str_literal(self) -> str | None:
        token = self._parse_optional_token(MLIRTokenKind.STRING_LIT)
        return None if token is None else unquote(token.text)

    def parse_nested(self, parse: Callable[[], _Parsed]) -> _Parsed:
        """Calls `parse`, which reads a type or attribute one level further in."""
        self._reach(self._depth + 1)
        self._depth += 1
        try:
            return parse()
        finally:
            self._depth -= 1

    def _reach(self, depth: int) -> None:
        if depth > self._deepest:
            if depth > limits.ATTRIBUTE_NESTING:
                self.raise_error(
                    f"attributes are nested deeper than the limit of {limits.ATTRIBUTE_NESTING}"
                )
            self._deepest = depth

    def _parse_alias_def(self) -> None:
        """Measures the alias as it would print: a few lines can stand for gigabytes."""
        name, start = self.token.text, self.pos
        self._deepest = self._expanded = 0
        super()._parse_alias_def()
        if self._expanded > limits.ALIAS_CHARACTERS:
            del self.attribute_aliases[name]
            message = f"expands to more than the limit of {limits.ALIAS_CHARACTERS:,} characters"
            self.raise_error(f"alias '{name}' {message}", start)
        self._alias_extents[name] = (self._deepest, self._expanded + self.previous_end - start)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if extent := self._alias_extents.get(("!" if is_type else "#") + attr_or_dialect_name):
            depth, characters = extent
            self._reach(self._depth + depth - 1)
            self._expanded += characters
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def parse_shape_dimension(self, allow_dynamic: bool = True) -> int:
        start = self.pos
        # Lexing it would take quadratic time: each `x` starts a token that ends with the shape.
        if _match_too_many_dimensions(self.text, start):
            self.raise_error(f"a shape has more than the limit of {limits.RANK} dimensions", start)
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
