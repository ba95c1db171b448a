"""Names, literals and comments in Scala source."""

import re
from collections.abc import Iterable

_RESERVED = frozenset(
    """abstract case catch class def do else enum export extends false final finally for forSome
    given if implicit import lazy macro match new null object override package private protected
    return sealed super then this throw trait true try type val var while with yield
    asInstanceOf clone eq equals finalize getClass hashCode isInstanceOf ne notify notifyAll
    synchronized toString wait None""".split()  # noqa: SIM905
)
"""Keywords of Scala 2 and 3, the members of every object, and the one value that we name."""

_CUSTOMARY = {"var": "vari", "type": "typeOf", "val": "value"}
_MARKUP = re.compile(r"[&<>\\@$`^]|[*/](?=[*/])|\[(?=\[)|\{(?=\{)|_(?=_)|'(?=')|,(?=,)|^[=*/]")


def scala_identifier(name: str) -> str:
    """A name that ends in `_` would swallow the colon after it, so it is lengthened too."""
    name = re.sub("^(?=[0-9])|[^A-Za-z0-9_]", "_", name) or "_"
    if name in _RESERVED or name.endswith("_"):
        return _CUSTOMARY.get(name, f"{name}Of")
    return name


def scala_identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Distinct identifiers. A name that is one already keeps it: `vari` before `var`."""
    used, spelled = set(taken), {}
    for name in sorted(names, key=lambda name: scala_identifier(name) != name):
        candidate, number = scala_identifier(name), 1
        while candidate in used:
            number += 1
            candidate = f"{scala_identifier(name)}{number}"
        used.add(candidate)
        spelled[name] = candidate
    return spelled


def scala_string(text: str) -> str:
    """ASCII only, so that the source's encoding does not matter."""

    def escape(match: re.Match[str]) -> str:
        if match[0] in '"\\':
            return f"\\{match[0]}"
        # Scala 2.11 reads `\u000a` as the end of the line.
        if match[0] in "\n\r":
            return repr(match[0])[1:-1]
        units = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2)
        return "".join(f"\\u{unit}" for unit in units.split())

    return '"{}"'.format(re.sub(r'["\\]|[^ -~]', escape, text))


def comment_text(text: str) -> list[str]:
    """Lines that show as `text` in Scaladoc, and that neither end the comment nor nest one."""

    def escape(line: str) -> str:
        line = _MARKUP.sub(lambda match: f"&#{ord(match[0])};", line.expandtabs())
        return re.sub("[^ -~]", lambda match: f"&#{ord(match[0])};", line).rstrip()

    return [*map(escape, text.strip().splitlines())]


def scaladoc(lines: list[str]) -> list[str]:
    """`lines` have been through `comment_text`, and may have tags."""
    first, *others = lines or [""]
    return [f"/** {first}".rstrip(), *(f"  * {line}".rstrip() for line in others), "  */"]
