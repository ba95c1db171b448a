"""`opdialect.diff`"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from opdialect.api.operator import Operator
from opdialect.checking.counterexamples import Counterexample, Counterexamples
from opdialect.checking.signatures import Difference, counterparts, differences, irdl_differences
from opdialect.checking.sources import Source, library_of
from opdialect.diagnostics import Diagnostic, Location
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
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
        lines = [str(Diagnostic(self.location, f"{self.operator}: {self.message}"))]
        if self.example:
            labelled = zip(("call", "old ", "new "), self.example, strict=True)
            lines += [f"    {label} {text}" for label, text in labelled if text]
        return "\n".join(lines)


def diff(old: Source, new: Source, *, seed: int = 0) -> list[Change]:
    """The breaking changes from `old` to `new`: libraries, or what `load` takes."""
    (before, _), (after, _) = library_of(old), library_of(new)
    added = [name for name in after if name not in before]
    changes: list[Change] = []
    with np.errstate(all="ignore"):
        for name, operator in before.items():
            if name in after:
                changes += _changes(name, operator, after[name], seed)
            else:
                hint = suggest(name, added).replace("did you mean", "is it now")
                message, place = f"the operator is removed{hint}", operator.definition.location
                changes.append(Change(name, "removed", message, location=place))
    return changes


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
        if _groups(old.definition, new.definition) != _groups(new.definition, old.definition, True):
            yield Difference("constraint", "other arguments are promoted to one dtype")
    elif old.has_gradient and not new.has_gradient and new.definition.differentiable:
        yield Difference("effect", "the gradient rule is removed")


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
