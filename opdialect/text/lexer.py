"""xDSL's lexer, with one regular expression in front of it and safe string literals."""

import re
from typing import Any

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

BLANK = r"[ \t-\r]*+(?://[^\n]*+[ \t-\r]*+)*+"
"""White space and comments."""

BARE_ID = r"[a-zA-Z_][a-zA-Z0-9_$.]*+"

SUFFIX_ID = r"(?:[0-9]++|[a-zA-Z$._-][a-zA-Z0-9$._-]*+)"
"""What follows `%`, `^`, `!` or `#`."""

_COMMON_TOKENS = {
    r"[:,()}\[\]<>=+*?|]|->?+|\{(?!-#)": None,
    BARE_ID: Kind.BARE_IDENT,
    f"%{SUFFIX_ID}": Kind.PERCENT_IDENT,
    r"0x[0-9a-fA-F]++|[0-9]++(?!\.)": Kind.INTEGER_LIT,
    r"[0-9]++\.[0-9]*+(?:[eE][+-]?[0-9]++)?": Kind.FLOAT_LIT,
    r'"[^"\\\n\v\f]{0,1000}+"': Kind.STRING_LIT,
    f"@{BARE_ID}": Kind.AT_IDENT,
    f"!{SUFFIX_ID}": Kind.EXCLAMATION_IDENT,
    rf"\^(?![0-9]){SUFFIX_ID}": Kind.CARET_IDENT,
}
_match_token = re.compile(f"{BLANK}(?:({')|('.join(_COMMON_TOKENS)}))").match
_match_quote = re.compile(f'{BLANK}(@?)"').match
_KIND_OF_GROUP = (None, *_COMMON_TOKENS.values())

# xDSL's pattern backtracks exponentially when the closing quote is missing.
_STRING_BODY = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+')

_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def unquote(literal: str) -> str:
    """The text of a well-formed string literal."""
    if "\\" not in literal:
        return literal[1:-1]
    return _ESCAPE.sub(_unescape, literal[1:-1].encode()).decode()


def _unescape(escape: re.Match[bytes]) -> bytes:
    return _NAMED_ESCAPES.get(escape[1]) or bytes([int(escape[1], 16)])


class Token:
    """Reads as xDSL's token does, but makes its span only on demand."""

    __slots__ = ("input", "kind", "start", "text")

    def __init__(self, kind: Kind, text: str, start: int, input: Input) -> None:
        self.kind = kind
        self.text = text
        self.start = start
        self.input = input

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + len(self.text), self.input)


class BadToken(Token):
    """Fits no rule. To raise at once would blame the operation that is only looking ahead."""

    def __init__(self, error: ParseError, input: Input) -> None:
        super().__init__(Kind.ELLIPSIS, "\0", error.span.start, input)
        self.error = error


class Lexer(MLIRLexer):
    previous_end = 0
    """Where the token before the latest one ended."""

    def lex(self) -> Any:
        self.previous_end = self.pos
        match = _match_token(self.input.content, self.pos)
        if match is None:
            return self._lex_rare()
        group: Any = match.lastindex
        text = match[group]
        start, self.pos = match.span(group)
        kind = _KIND_OF_GROUP[group] or KIND_BY_PUNCTUATION_SPELLING[text]
        return Token(kind, text, start, self.input)

    def _lex_rare(self) -> Token:
        try:
            if quote := _match_quote(self.input.content, self.pos):
                return self._lex_quoted(*quote.span(1))
            rare = super().lex()
        except ParseError as error:
            return BadToken(error, self.input)
        text = rare.text
        if rare.kind in (Kind.INTEGER_LIT, Kind.FLOAT_LIT) and not text.isascii():
            error = ParseError(rare.span, "write a number with the digits 0 to 9")
            return BadToken(error, self.input)
        if rare.kind is Kind.CARET_IDENT:
            # xDSL takes no number as a block's label. The zeros keep it apart from `^bb1`.
            text = f"^bb00{text[1:]}"
        return Token(rare.kind, text, rare.span.start, self.input)

    def _lex_quoted(self, start: int, quote: int) -> Token:
        """A string, or a quoted symbol if an `@` comes between `start` and `quote`."""
        self.pos = end = _end_of_string(self.input.content, quote)
        if self.input.at(end) == "\\":
            message = r"unknown escape in a string; use \n, \t, \", \\ or two hex digits"
            raise ParseError(Span(end, end + 1, self.input), message)
        if self.input.at(end) != '"':
            raise ParseError(Span(quote, end, self.input), "this string has no closing quote")
        self.pos = end + 1
        text = self.input.content[start : self.pos]
        return Token(
            Kind.AT_IDENT if start < quote else _string_kind(text), text, start, self.input
        )


def _end_of_string(text: str, quote: int) -> int:
    """Where its closing quote is, or its first mistake. On weights, `find` is many times faster."""
    end = text.find('"', quote + 1)
    if end >= 0 and all(text.find(special, quote, end) < 0 for special in "\\\n\v\f"):
        return end
    body = _STRING_BODY.match(text, quote)
    assert body is not None
    return body.end()


def _string_kind(literal: str) -> Kind:
    """xDSL calls all but ASCII bytes. Any UTF-8 is text here, so that printed text reads back."""
    try:
        if "\\" in literal:
            unquote(literal)
    except UnicodeDecodeError:
        return Kind.BYTES_LIT
    return Kind.STRING_LIT
