"""Writes docs/reference and the list of primitives. Run `python -m tools.write_references`."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from xdsl.ir import Dialect, TypeAttribute

import opdialect
from opdialect.api.registry import DIALECTS
from opdialect.backends.markdown import reference
from opdialect.backends.markdown.text import code, inline, paragraphs
from opdialect.dialects.literals import literal_text
from opdialect.dialects.step import options_of
from opdialect.model.definition import ABSENT
from opdialect.operators.operator import Schema

FOLDER = Path(__file__).parent.parent / "docs"
OWN_DIALECTS = ("opdef", "shapecalc", "pyboost", "ge")
_MEMBERS = {"parameter": "parameters", "property": "properties", "region": "regions"}
_NOTICE = "<!-- Written by `python -m tools.write_references`; edit the source instead. -->\n\n"
_INTRODUCTION = (
    "The operations, types and attributes of opdialect's own IR. An operation with options is "
    "written `%results = dialect.name(%operands) [option = literal] : types {region}`."
)


def pages() -> dict[str, str]:
    schemas = opdialect.load("ms").schemas.values()
    dialects = [part for name in OWN_DIALECTS for part in _dialect(DIALECTS[name]())]
    return {
        "reference/operators.md": _NOTICE + reference(schemas, with_rules=False),
        "library.md": _with_primitives((FOLDER / "library.md").read_text("utf-8"), schemas),
        "reference/dialects.md": _NOTICE
        + "\n\n".join(["# Dialects", _INTRODUCTION, *dialects])
        + "\n",
    }


def _with_primitives(page: str, schemas: Iterable[Schema]) -> str:
    primitives = (each for each in schemas if not (each.is_composite or each.why_no_kernel))
    names = sorted(schema.definition.name for schema in primitives)
    listing = textwrap.fill(", ".join(map(code, names)) + f" ({len(names)} in all).", 100)
    before, start, rest = page.partition("<!-- Written by `python -m tools.write_references`. -->")
    _, end, after = rest.partition("<!-- End of the primitives. -->")
    return f"{before}{start}\n\n{listing}\n\n{end}{after}"


def _dialect(dialect: Dialect) -> Iterator[str]:
    yield f"## {code(dialect.name)}"
    package = ".".join(next(dialect.operations).__module__.split(".")[:3])
    yield from paragraphs(inspect.getdoc(sys.modules[package]) or "")
    for cls in dialect.operations:
        yield from _member(cls.name, cls)
    for cls in dialect.attributes:
        yield from _member(f"{'!' if issubclass(cls, TypeAttribute) else '#'}{cls.name}", cls)


def _member(name: str, cls: type) -> Iterator[str]:
    yield f"### {code(name)}"
    yield from paragraphs(inspect.cleandoc(cls.__doc__ or ""))
    if fields := [*_fields(cls)]:
        docs = _field_docs(cls.__module__)
        yield "\n".join(
            f"- {code(field)}: {kind}. {inline(docs.get((cls.__name__, field), ''))}".rstrip()
            for field, kind in fields
        )


def _fields(cls: type) -> Iterator[tuple[str, str]]:
    for name, option in options_of(cls).items():
        kind = f"option, {code(getattr(option.expected, '__name__', str(option.expected)))}"
        has_default = not option.is_required and option.default is not ABSENT
        yield (
            name,
            f"{kind}, by default {code(literal_text(option.default))}" if has_default else kind,
        )
    definition = cls.get_irdl_definition() if hasattr(cls, "get_irdl_definition") else None
    for kind, members in _MEMBERS.items():
        yield from ((name, kind) for name in dict(getattr(definition, members, ())))


@cache
def _field_docs(module: str) -> dict[tuple[str, str], str]:
    """The strings that follow assignments in classes, which Python does not keep."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    docs = {}
    for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for pair in pairwise(cls.body):
            match pair:
                case ast.Assign([ast.Name(field)]), ast.Expr(ast.Constant(str(doc))):
                    docs[cls.name, field] = doc
    return docs


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, "utf-8")
