"""Keeps what a name said, where inference has put a number in its place."""

from collections.abc import Callable

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.model.sizes import parse_size
from opdialect.model.spec import TensorSpec
from opdialect.operators.analysis.size_names import (
    has_names,
    names_inside,
    names_of,
    shape_of,
    values_inside,
)
from opdialect.rules.facts import Facts, compare
from opdialect.transforms.claim_checks import check_at_definition


def check_replaced_names(function: Operation, declared: Callable[[SSAValue], Attribute]) -> None:
    """No check is needed if the numbers agree with each other, and the names are gone for good."""
    replaced: dict[SSAValue, TensorSpec] = {}
    names: set[str] = set()
    facts, are_consistent = Facts(), True
    for value in values_inside(function):
        if not has_names(declared(value)):
            continue
        spec = TensorSpec.of(declared(value))
        before, bounds = spec.shape, spec.named_bounds
        for old, new in zip(before or (), shape_of(value.type) or (), strict=False):
            if isinstance(old, str) and isinstance(new, int):
                replaced[value] = TensorSpec.trusted(before, None, bounds)
                names |= names_of((old,))
                are_consistent &= facts.assume(compare(parse_size(old, bounds), "==", new))
    if replaced and not (are_consistent and names.isdisjoint(names_inside(function))):
        for value, spec in replaced.items():
            check_at_definition(value, spec)
