"""Users' text in Markdown, where it stays text."""

import re
from collections.abc import Iterable
from textwrap import dedent

_CODE_OR_MARKUP = re.compile(
    r"(?<!`)(`++)(?P<code>[^`\n]++)\1(?!`)"
    r"|[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])"
    r"|^[-+=:]|(?<=[0-9])[.)](?= |$)"
)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_NUMBERED = re.compile(r"[0-9]+")
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\n)+")


def inline(text: str) -> str:
    """On one line. Nothing in it is markup, but for `code`, which docstrings use too."""

    def escape(match: re.Match[str]) -> str:
        if match["code"] or (match[0] in ".)" and match.start() != digits):
            return match[0]
        return _ENTITIES.get(match[0], f"\\{match[0]}")

    line = " ".join(text.split())
    digits = number.end() if (number := _NUMBERED.match(line)) else -1
    return _CODE_OR_MARKUP.sub(escape, line)


def code(text: str) -> str:
    text = " ".join(text.splitlines())
    fence, space = _fence(text, 1), " " * (not text or "`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(lines)
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def paragraphs(doc: str) -> list[str]:
    """One that has indented lines or is a list keeps its layout, in a block."""
    parts = _BLANK_LINES.split("\n".join(doc.strip().splitlines()))
    return [
        block(dedent(part).split("\n")) if re.search(r"(?m)^[ \t]|\n[-*] ", part) else inline(part)
        for part in parts
        if part
    ]


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
