"""The pieces of text that nodes and adapters share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from xdsl.parser import AttrParser

from opdialect.dialects.literals import literal_text, parse_optional_text

_T = TypeVar("_T")
_is_bare = re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch


def name_text(name: str) -> str:
    return name if _is_bare(name) else literal_text(name)


def parse_name(parser: AttrParser) -> str:
    return parse_optional_text(parser) or parser.parse_identifier()


def parse_named(parser: AttrParser, parse: Callable[[], _T]) -> tuple[str, _T]:
    name = parse_name(parser)
    parser.parse_characters("=")
    return name, parse()


def repeated_names(role: str, names: Iterable[str]) -> Iterator[str]:
    for name, count in Counter(names).items():
        if count > 1:
            yield f"the {role} '{name}' is given twice"
