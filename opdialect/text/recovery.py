"""Finding the next operation after one that does not parse, by the layout of lines alone."""

import re

from opdialect.text.lexer import SUFFIX_ID

_LINE = re.compile(r'[ \t]*+((?:[^"/\n]++|"(?:[^"\\\n]++|\\.)*+"?|/(?!/))*+).*+\n?')
"""Group 1 is the line without its indentation and comment."""

_STATEMENT = re.compile(
    r'%[^=\n(){}]*+=|"[\w.$]++"\(|[a-z_]\w*+\.|return\b|module\b|[}^]|[#!]\w++ ='
)
_RESULTS = re.compile(r"(?:%[^=\n(){}\"]*+)?")


def next_statement(text: str, start: int) -> int | None:
    """Where the operation after the one at `start` begins, or None if the layout does not tell.

    A line that ends in an opening bracket goes on until a line that starts with a closing one.
    Brackets within a line are ignored, since a missing one may be the very mistake.
    """
    if text[text.rfind("\n", 0, start) + 1 : start].strip():
        return None
    depth = 0
    for line in _LINE.finditer(text, start):
        code = line[1].rstrip()
        if line.start() > start:
            if depth == 0 and _STATEMENT.match(code):
                return line.start(1)
            if depth and code.startswith(("}", ")", "]")):
                depth -= 1
        depth += code.endswith(("{", "(", "["))
    return None if depth else len(text)


def result_names(text: str, start: int) -> list[str]:
    """The values that the operation at `start` was meant to define."""
    results = _RESULTS.match(text, start)
    return re.findall(f"%({SUFFIX_ID})", results[0]) if results else []


def starts_statement(text: str, offset: int) -> bool:
    return offset == len(text) or _STATEMENT.match(text, offset) is not None
