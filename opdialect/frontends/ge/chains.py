"""Finds the chains of calls that register operators in C++ text.

This is no C++ parser. GE's macros turn a port's type into a string without compiling it, so
real headers hold text that no C++ parser would take. Only round brackets have to balance.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import SourceText

STRING = r'"(?:[^"\\\n]|\\.)*+"'

# An unclosed quote or comment still matches, so that no text is scanned twice.
_NOT_CODE = re.compile(
    rf"""{STRING}?|'(?:[^'\\\n]|\\.)*+'?
    |(?P<comment>/\*(?:[^*]++|\*(?!/))*+(?P<closed>\*/)?|//(?:[^\\\n]++|\\.)*+)
    |\#[ \t]*(?P<directive>(?:[^\\\n/]++|\\.|/(?![*/]))*+)
    |\\(?=[ \t]*\n)""",
    re.VERBOSE | re.DOTALL,
)
_START = re.compile(rf"{STRING}?|\b(?P<macro>REG_OP|REG_CUST_OP|DOMI_OP_SCHEMA|OpSchema)\s*+\(")
_CALL = re.compile(r"[\s;]*+\.\s*+(\w+)\s*+\(")
_BRACKET = re.compile(rf"{STRING}?|[()]|\.[A-Z]\w*+\s*+\(")
_BRIEF = re.compile(r"@brief:?((?:[^@]++)?)")
_COMMENT_MARGIN = re.compile(r"^[ \t]*\*+/?|\\n|\*+/$", re.MULTILINE)
_NEXT_WORD = re.compile(r"\s*+(\S?)")


class Text(NamedTuple):
    """A piece of a file, with where it starts."""

    text: str
    offset: int

    def stripped(self) -> "Text":
        unindented = self.text.lstrip()
        return Text(unindented.rstrip(), self.offset + len(self.text) - len(unindented))


class Call(NamedTuple):
    name: str
    offset: int
    inside: Text

    def arguments(self, at_most: int) -> list[Text]:
        """The last one takes the rest, commas and all."""
        pieces, offset = [], self.inside.offset
        for piece in self.inside.text.split(",", at_most - 1):
            pieces.append(Text(piece, offset).stripped())
            offset += len(piece) + 1
        return pieces


@dataclass(frozen=True)
class Chain:
    head: Call
    calls: list[Call]
    end: Text
    """The first character after the chain; empty at the next chain or the end of the file."""
    brief: str


class Header:
    def __init__(self, text: str, path: str, report: Report) -> None:
        self.location = SourceText(path, text).locate
        self.report = report
        self.briefs: list[Text] = []
        self.code = self._blanked(text)

    def chains(self) -> Iterator[Chain]:
        starts = [match for match in _START.finditer(self.code) if match["macro"]]
        limits = [*(match.start() for match in starts[1:]), len(self.code)]
        previous = 0
        for start, limit in zip(starts, limits, strict=False):
            with self.report.collecting():
                yield self._chain(start, limit, self._brief(previous, start.start()))
            previous = start.end()

    def _chain(self, start: re.Match[str], limit: int, brief: str) -> Chain:
        calls: list[Call] = []
        match, position = start, start.end()
        while match:
            position = self._closing_bracket(match, limit)
            inside = Text(self.code[match.end() : position], match.end())
            calls.append(Call(match[1], match.start(1), inside))
            match = _CALL.match(self.code, position + 1, limit)
        after = _NEXT_WORD.match(self.code, position + 1, limit)
        assert after is not None
        return Chain(calls[0], calls[1:], Text(after[1], after.start(1)), brief)

    def _closing_bracket(self, call: re.Match[str], limit: int) -> int:
        depth = 1
        for match in _BRACKET.finditer(self.code, call.end(), limit):
            if match[0][0] == ".":
                break
            depth += (match[0] == "(") - (match[0] == ")")
            if not depth:
                return match.start()
        message = f"the bracket of this {call[1]} is never closed"
        raise error_at(self.location(call.start(1)), message)

    def _brief(self, after: int, before: int) -> str:
        index = bisect_right(self.briefs, before, key=lambda brief: brief.offset)
        if not index or self.briefs[index - 1].offset < after:
            return ""
        return " ".join(_COMMENT_MARGIN.sub(" ", self.briefs[index - 1].text).split())

    def _blanked(self, text: str) -> str:
        """The text with spaces for comments, directives and `#if 0` blocks."""
        pieces: list[str] = []
        copied = disabled = 0
        for match in _NOT_CODE.finditer(text):
            start, end = match.span()
            if text[start] in "\"'":
                continue
            pieces += (
                " " * (start - copied) if disabled else text[copied:start],
                " " * (end - start),
            )
            copied = end
            if comment := match["comment"]:
                if comment[1] == "*" and not match["closed"]:
                    self.report.error(self.location(start), "this comment is never closed")
                if brief := _BRIEF.search(comment):
                    self.briefs.append(Text(brief[1], end))
            elif words := (match["directive"] or "").split():
                disabled = _disabled_depth(disabled, words)
        return "".join(pieces) + ("" if disabled else text[copied:])


def _disabled_depth(depth: int, directive: list[str]) -> int:
    """How many conditionals are open inside `#if 0`, itself included, after a directive."""
    if not depth:
        return int(directive == ["if", "0"])
    if directive[0].startswith("if"):
        return depth + 1
    if directive[0] == "endif" or (depth == 1 and directive[0] in ("else", "elif")):
        return depth - 1
    return depth
