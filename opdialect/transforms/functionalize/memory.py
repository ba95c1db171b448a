"""The memory that a function's tensors use: which are views of which, and who may share it.

Note "doubt". Sometimes only a run tells whether two tensors share memory, as for an `scf.if` that
yields either of two. Each then has a storage of its own, and the two are linked. A write to one
puts the other in doubt, and it is an error to use a tensor that is in doubt.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import nlargest
from math import inf

from xdsl.ir import Operation, SSAValue

from opdialect.transforms.functionalize.layouts import Layout
from opdialect.transforms.functionalize.views import View


@dataclass(eq=False)
class Usage:
    """When some tensors are written and used, as positions in the function."""

    first_write: float = inf
    last_use: float = -inf
    last_user: Operation | None = None


@dataclass(eq=False)
class Storage:
    """The memory of one tensor, which all its views share."""

    value: SSAValue
    created: int
    usage: Usage = field(default_factory=Usage)
    first_writer: Operation | None = None
    """The first operation that writes it, or may do so."""
    last_change: float = -inf
    """When it was last written, or put in doubt."""
    sources: list["Storage"] = field(default_factory=list)
    """The storages that it may turn out to be. See the note "doubt"."""
    sinks: list["Storage"] = field(default_factory=list)
    """The storages that have it among their sources."""
    doubt: "Doubt | None" = None
    is_fresh: bool = True
    """Whether an operation of the function has allocated it for certain."""
    inherits_layout: bool = False
    """Whether its layout follows from those of the function's arguments."""

    def may_be(self, source: "Storage") -> None:
        self.is_fresh = False
        self.inherits_layout |= source.inherits_layout
        self.sources.append(source)
        source.sinks.append(self)


@dataclass(frozen=True)
class Doubt:
    write: Operation
    link: SSAValue
    """A tensor of which only a run tells whose memory it uses."""


@dataclass(eq=False)
class Side:
    """The tensors on one side of the views that copy in some layouts and not in others."""

    family: list[Usage]
    """The usage of every side that has come from the same tensor."""
    usage: Usage = field(default_factory=Usage)

    def __post_init__(self) -> None:
        self.family.append(self.usage)


@dataclass(eq=False)
class Alias:
    """A storage's own tensor, or a view of another alias. Casts and in-place results add none."""

    storage: Storage
    created: int
    layout: Layout
    side: Side
    parent: "Alias | None" = None
    view: View | None = None

    def views(self) -> Iterator[tuple[View, "Alias"]]:
        """Each view with the alias that it is taken of, from this one up to the storage's own."""
        alias = self
        while alias.view is not None and alias.parent is not None:
            yield alias.view, alias.parent
            alias = alias.parent


def seen_by_others(usages: list[Usage]) -> list[Usage]:
    """Those that are written before another is used."""
    latest = nlargest(2, usages, key=lambda usage: usage.last_use)
    return [
        usage
        for usage in usages
        if any(other is not usage and other.last_use > usage.first_write for other in latest)
    ]


def possible_sharers(storage: Storage) -> list[Storage]:
    """The other storages that may turn out to be the same memory."""
    found = {storage: None}
    for neighbours in (lambda each: each.sources, lambda each: each.sinks):
        pending = [*found]
        while pending:
            for each in neighbours(pending.pop()):
                if each not in found:
                    found[each] = None
                    pending.append(each)
    return [*found][1:]
