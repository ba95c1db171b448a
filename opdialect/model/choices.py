"""How a call finds its overload: the first signature that binds it, and accepts its forms.

The *form* of a value is all that a choice sees of it: `none`, `bool`, `int`, `float`, `string`,
`dtype`, `tensor`, or `list<FORM>`. A parameter that accepts `any` takes everything.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple, TypeAlias

from opdialect.model.definition import ABSENT, Absent, Value
from opdialect.model.errors import counted
from opdialect.model.limits import RIVAL_GROUPS
from opdialect.model.python_text import python_identifier

Forms: TypeAlias = tuple[str, ...]

SCALAR_FORMS = ("tensor", "bool", "int", "float", "string", "dtype", "none")
ANY = "any"


def is_form(text: object) -> bool:
    found = isinstance(text, str) and re.fullmatch(r"((?:list<)*)(\w+)(>*)", text)
    return bool(found) and found[2] in (*SCALAR_FORMS, ANY) and found[1].count("<") == len(found[3])


def list_forms(members: Iterable[str]) -> Forms:
    return tuple([f"list<{member}>" for member in members])


def member_forms(forms: Forms) -> Forms:
    """What a list may hold, where `forms` are accepted. Empty if no list is."""
    if ANY in forms:
        return (ANY,)
    return tuple([form[len("list<") : -1] for form in forms if form.startswith("list<")])


class Passing(StrEnum):
    POSITIONAL = auto()
    """By position, or by keyword."""
    KEYWORD = auto()
    VARIADIC = auto()
    """As a positional list, whose members may also be the rest of the positional arguments."""


class Parameter(NamedTuple):
    name: str
    accepts: Forms
    default: Value | Absent = ABSENT
    passing: str = Passing.POSITIONAL

    def __str__(self) -> str:
        star = "*" if self.passing == Passing.VARIADIC else ""
        default = "" if self.default is ABSENT else f" = {self.default!r}"
        return f"{star}{self.name}: {' | '.join(self.accepts)}{default}"


Source: TypeAlias = int | slice | str | None
"""Where a call has a parameter's value: at a position, at several, or under a keyword.

None stands for the default."""


class Misfit(Exception):
    """Says why a call does not fit a signature."""


class Signature(NamedTuple):
    """One overload, as its callers see it."""

    operator: str
    parameters: tuple[Parameter, ...]
    order: tuple[int, ...] = ()
    """For each argument of the operator, the position of its parameter. Empty if they agree."""

    def __str__(self) -> str:
        parts = [*map(str, self.parameters)]
        if self.positional < len(parts):
            parts.insert(self.positional, "*")
        return f"({', '.join(parts)})"

    @property
    def positional(self) -> int:
        return sum(each.passing != Passing.KEYWORD for each in self.parameters)

    @property
    def variadic(self) -> int | None:
        passings = [each.passing for each in self.parameters]
        return passings.index(Passing.VARIADIC) if Passing.VARIADIC in passings else None

    @property
    def is_plain(self) -> bool:
        """Whether the operator's own stub takes the same calls."""
        return not self.order and all(p.passing == Passing.POSITIONAL for p in self.parameters)

    def placements(self, count: int) -> Iterator[list[Source]]:
        """The ways to give `count` positional arguments to the first parameters, best first."""
        yield [*range(count)]
        if (at := self.variadic) is not None and at < count:
            yield [*range(at), slice(at, count)]

    def bind(self, placement: Sequence[Source], keywords: Collection[str]) -> list[Source]:
        """The source of each parameter. Raises `Misfit`."""
        if len(placement) > self.positional:
            most = counted(self.positional, "positional argument")
            raise Misfit(f"takes at most {most}, got {len(placement)}")
        sources = [*placement, *[None] * (len(self.parameters) - len(placement))]
        for keyword in keywords:
            at = self._position_of(keyword)
            if sources[at] is not None:
                raise Misfit(f"got '{self.parameters[at].name}' twice")
            sources[at] = keyword
        for parameter, source in zip(self.parameters, sources, strict=True):
            if source is None and parameter.default is ABSENT:
                raise Misfit(f"needs '{parameter.name}'")
        return sources

    def _position_of(self, keyword: str) -> int:
        """As for a stub, `from_` also stands for `from`."""
        names = [parameter.name for parameter in self.parameters]
        if keyword not in names:
            names = [*map(python_identifier, names)]
        if keyword not in names:
            raise Misfit(f"has no parameter '{keyword}'")
        return names.index(keyword)


def shadowing(signature: Signature, earlier: Sequence[Signature]) -> list[Signature]:
    """Those of `earlier` that between them take every call of `signature`. Empty if one is left."""
    rivals = [each for each in earlier if signature.variadic in (None, each.variadic)]
    takers: set[int] = set()
    for count in range(signature.positional + 1):
        groups = _rival_groups(signature, count, rivals)
        if not groups or not all(groups):
            return []
        takers.update(map(min, groups))
    return [rivals[at] for at in sorted(takers)]


def _rival_groups(
    signature: Signature, count: int, rivals: Sequence[Signature]
) -> set[frozenset[int]]:
    """For each call with `count` positional arguments, the positions of the rivals that it fits.

    Calls are far too many to list, so they grow a parameter at a time, and those that fit the same
    rivals so far count as one. Gives nothing if even the groups are too many.
    """
    keywords = {parameter.name for parameter in signature.parameters[count:]}
    unplaced = {
        at: {parameter.name: parameter for parameter in rival.parameters[count:]}
        for at, rival in enumerate(rivals)
        if count <= rival.positional
        and all(p.name in keywords or p.default is not ABSENT for p in rival.parameters[count:])
    }
    groups = {frozenset(unplaced)}
    for position, parameter in enumerate(signature.parameters):
        counterparts = {
            at: rivals[at].parameters[position] if position < count else named.get(parameter.name)
            for at, named in unplaced.items()
        }
        options = [
            {at for at, other in counterparts.items() if other and _includes(other.accepts, forms)}
            for forms in _distinct_values(parameter.accepts)
        ]
        if position >= count and parameter.default is not ABSENT:
            needing = {
                at for at, other in counterparts.items() if other and other.default is ABSENT
            }
            options.append(counterparts.keys() - needing)
        groups = {group.intersection(option) for group in groups for option in options}
        if len(groups) > RIVAL_GROUPS:
            return set()
    return groups


def _distinct_values(accepted: Forms) -> Iterator[Forms]:
    """The forms of each value that has to be tried. One list may mix all its forms."""
    if ANY in accepted:
        yield (ANY,)
        return
    yield from ((form,) for form in accepted if form in SCALAR_FORMS)
    if members := member_forms(accepted):
        yield list_forms(members)


def _includes(accepted: Forms, forms: Forms) -> bool:
    if ANY in accepted or not forms:
        return True
    if any(form not in accepted for form in forms if not form.startswith("list<")):
        return False
    return _includes(member_forms(accepted), member_forms(forms))
