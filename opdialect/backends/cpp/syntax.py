"""Names, literals and lines of C++ source."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import assert_never

from opdialect.model.definition import Value
from opdialect.model.dtypes import INT64_MAX, INT64_MIN

NOTICE = "Written by opdialect; edit the source instead."
_LINE_LENGTH = 100

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t
char16_t char32_t class compl concept const consteval constexpr constinit const_cast continue
co_await co_return co_yield decltype default delete do double dynamic_cast else enum explicit export
extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
nullptr operator or or_eq private protected public register reinterpret_cast requires return short
signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
xor_eq"""
_MACROS = "alloca assert errno linux offsetof stderr stdin stdout unix"
_OURS = "Bool Float Int Kind None Text builtin int64_t kernel kernels opdialect size_t std stub"
KERNEL_VOCABULARY = (
    *("BFloat16", "Float16", "Number", "Output", "Shape", "Tensor", "Wide", "Workspace"),
    *("for_dtype", "parallel_for", "refuse"),
)
"""What is in scope in a kernel."""
_ILLEGAL = frozenset(f"{_KEYWORDS} {_MACROS}".split())
_RESERVED = _ILLEGAL | {*_OURS.split(), *KERNEL_VOCABULARY}
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))} | {
    ord(character): f"\\{letter}" for character, letter in zip('\n\t"\\?', 'nt"\\?', strict=True)
}


@cache
def identifier(name: str) -> str:
    """A legal name, and a different one for each `name`: `register_` becomes `register__`."""
    spelled = re.sub(r"^[0-9_]|[^0-9A-Za-z_]", lambda found: f"u{ord(found[0]):x}_", name)
    stem = spelled.rstrip("_")
    may_be_macro = len(stem) > 1 and stem.isupper()
    return f"{spelled}_" if stem in _RESERVED or may_be_macro else spelled


def foreign_identifier(name: str) -> str:
    """A name in a namespace of the host's, which need not keep clear of ours."""
    return name if name in _RESERVED and name not in _ILLEGAL else identifier(name)


def string(text: str) -> str:
    """Only ASCII is written, so the bytes do not depend on the compiler's character set."""
    return f'"{text.encode(errors="replace").decode("latin-1").translate(_ESCAPES)}"'


def boolean(value: bool) -> str:
    return "true" if value else "false"


def integer(value: int) -> str:
    if value >= INT64_MAX:
        return "INT64_MAX"
    return "INT64_MIN" if value <= INT64_MIN else str(value)


def braced(elements: Sequence[str]) -> str:
    return f"{{{', '.join(elements)}}}"


def nested_type(element: str, depth: int, optional: bool = False) -> str:
    listed = f"{'std::vector<' * depth}{element}{'>' * depth}"
    return f"std::optional<{listed}>" if optional else listed


def literal(value: Value, arena: str = "rule") -> str:
    """An `opdialect::Value`. A list takes its memory from `arena`."""
    match value:
        case None:
            return "None"
        case bool():
            return f"Bool({boolean(value)})"
        case int():
            return f"Int({integer(value)})"
        case float() if math.isnan(value):
            return 'Float(__builtin_nan(""))'
        case float():
            return f"Float({repr(value).replace('inf', '__builtin_inf()')})"
        case str():
            return f"Text({string(value)})"
        case tuple():
            return f"{arena}.list({braced([literal(element, arena) for element in value])})"
        case _:
            assert_never(value)


def comment(text: str) -> str:
    """A backslash at its end would swallow the next line."""
    return "// " + " ".join(text.split()).encode("ascii", "replace").decode().rstrip("\\ ")


class Source:
    """The lines of one file."""

    def __init__(self, *includes: str, is_header: bool = False) -> None:
        self.lines = [comment(NOTICE), *["#pragma once"] * is_header, ""]
        self.lines += [*(f'#include "{name}"' for name in includes), ""]
        self._indent = ""

    def add(self, line: str = "") -> None:
        self.lines.append(line and self._indent + line)

    def wrapped(self, start: str, parts: Sequence[str], end: str) -> None:
        """One line if that fits, or else one for each part."""
        line = f"{start}{', '.join(parts)}{end}"
        if len(self._indent) + len(line) <= _LINE_LENGTH or not parts:
            return self.add(line)
        self.add(start)
        for part in parts[:-1]:
            self.add(f"    {part},")
        return self.add(f"    {parts[-1]}{end}")

    @contextmanager
    def block(self, header: str | None) -> Iterator[None]:
        """Without a header, the last line has opened the block."""
        if header:
            self.add(f"{header} {{")
        outer = self._indent
        self._indent += "  "
        yield
        self._indent = outer
        self.add("}")

    @contextmanager
    def namespace(self, name: str) -> Iterator[None]:
        self.lines += [f"namespace {name} {{", ""]
        yield
        self.lines += [""] * bool(self.lines[-1]) + [f"}}  // namespace {name}"]

    def text(self) -> str:
        return "\n".join(self.lines).rstrip() + "\n"
