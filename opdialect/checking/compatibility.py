"""`opdialect.diff`"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

import numpy as np

from opdialect.api.operator import Operator
from opdialect.checking.counterexamples import Counterexample, Counterexamples
from opdialect.checking.signatures import (
    Difference,
    counterparts,
    differences,
    irdl_differences,
    same_signature,
)
from opdialect.checking.sources import Source, library_of
from opdialect.diagnostics import Diagnostic, Location
from opdialect.model.definition import Definition
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema


@dataclass(frozen=True)
class Change:
    """A way in which a call that was valid is now refused, or means something else."""

    operator: str
    kind: str
    message: str
    argument: str | None = None
    example: Counterexample | None = None
    location: Location | None = None

    def __str__(self) -> str:
        headline = str(Diagnostic(self.location, f"{self.operator}: {self.message}"))
        return "\n".join([headline, *self.example_lines()])

    def example_lines(self) -> list[str]:
        labelled = zip(("call", "old ", "new "), self.example or (), strict=False)
        return [f"    {label} {text}" for label, text in labelled if text]


class Review(NamedTuple):
    changes: list[Change]
    """Those of one operator are together."""
    added: list[str]


def diff(old: Source, new: Source, *, seed: int = 0) -> list[Change]:
    """The breaking changes from `old` to `new`: libraries, or what `load` takes."""
    return review(old, new, seed).changes


def review(old: Source, new: Source, seed: int) -> Review:
    (before, _), (after, _) = library_of(old), library_of(new)
    added = {name: after[name].definition for name in after if name not in before}
    changes: list[Change] = []
    with np.errstate(all="ignore"):
        for name, operator in before.items():
            if name in after:
                changes += _changes(name, operator, after[name], seed)
            else:
                message = f"the operator is removed{_new_name(operator.definition, added)}"
                place = operator.definition.location
                changes.append(Change(name, "removed", message, location=place))
    return Review(changes, sorted(added))


def _new_name(removed: Definition, added: Mapping[str, Definition]) -> str:
    """Many operators share a signature, so among several the name decides."""
    alike = [name for name, definition in added.items() if same_signature(removed, definition)]
    if len(alike) > 1:
        alike = get_close_matches(removed.name, alike, 1)
    return f"; is it now '{alike[0]}'?" if alike else ""


def _changes(name: str, old: Operator, new: Operator, seed: int) -> Iterator[Change]:
    counterexamples = cache(lambda: Counterexamples(old, new, seed))
    places = {argument.name: argument.location for argument in new.arguments}
    found = [*_declared(old.schema, new.schema)]
    can_draw = all(argument.kind is not Kind.VALUE for argument in old.arguments)
    for kind, message, argument, refusal in found:
        example = None
        if can_draw and argument and kind == "default":
            example = counterexamples().of_default(argument)
        elif can_draw and argument and kind in ("type", "constraint"):
            example = counterexamples().of_refusal(f"'{argument}' {refusal}")
        place = places.get(argument or "") or new.definition.location
        yield Change(name, kind, message, argument, example, place)
    if can_draw and _may_rule_otherwise(old.schema, new.schema):
        is_narrowed = any(each.kind in ("type", "constraint") for each in found)
        if example := counterexamples().of_rules(is_narrowed):
            place = new.definition.location
            yield Change(name, "rule", "the shape rule changes", None, example, place)


def _declared(old: Schema, new: Schema) -> Iterator[Difference]:
    found = [*differences(old.definition, new.definition)]
    # An operator with a rule has its kernels attached in Python, and need not list its devices.
    lists_devices = old.definition.devices or old.rule is None or new.rule is not None
    yield from (each for each in found if lists_devices or each.kind != "device")
    if old.signature and new.signature:
        told = {each.argument for each in found if each.kind in ("type", "constraint")}
        narrowings = irdl_differences(old.signature, new.signature)
        yield from (each for each in narrowings if each.argument not in told)
    if old.rule is None or new.rule is None:
        yield from _promotion_changes(old.definition, new.definition)
    elif old.has_gradient and not new.has_gradient and new.definition.differentiable:
        yield Difference("effect", "the gradient rule is removed")


def _promotion_changes(old: Definition, new: Definition) -> Iterator[Difference]:
    before, after = _groups(old, new), _groups(new, old, is_new=True)
    for groups, verb in ((before - after, "no longer"), (after - before, "now")):
        for group in sorted(map(sorted, groups)):
            names = " and ".join(f"'{new.arguments[at].name}'" for at in group)
            yield Difference("constraint", f"{names} are {verb} promoted to one dtype")


def _groups(definition: Definition, other: Definition, is_new: bool = False) -> set[frozenset[int]]:
    """The dtype groups, as the new positions of the arguments that both versions have."""
    places = counterparts(definition, other)
    shared = {definition.arguments[at].name: at if is_new else to for at, to in places.items()}
    groups = (
        frozenset(shared[n] for n in group if n in shared) for group in definition.dtype_groups
    )
    return {group for group in groups if len(group) > 1}


def _may_rule_otherwise(old: Schema, new: Schema) -> bool:
    """A source without rules, such as YAML, says nothing of shapes."""
    if old.rule is None or new.rule is None:
        return False
    inputs = [
        (side.dtype_groups, [(each.name, each.handler) for each in side.arguments])
        for side in (old.definition, new.definition)
    ]
    return inputs[0] != inputs[1] or not old.rule.is_structurally_equivalent(new.rule)
