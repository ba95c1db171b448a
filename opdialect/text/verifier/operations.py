"""One operation's own checks, with the declared constraints checked once for each signature."""

from collections.abc import Callable
from copy import copy
from typing import Any

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, SymbolNameConstraint, SymbolRefAttr
from xdsl.ir import Attribute, Operation, OpTraits, Region

from opdialect.dialects.traits import is_irdl
from opdialect.operators.operator import OperatorUse
from opdialect.text.unchecked import operands_of, successors_of, verifier_parts
from opdialect.text.verifier.irdl import verify_irdl

_ANY_NAME = (SymbolNameConstraint(), FlatSymbolRefAttrConstr)


def checker(op_type: type[Operation], replaced: Any) -> Callable[[Any], None]:
    """All of an operation's checks, but for traits of type `replaced`, which the caller checks.

    It remembers attributes by identity, so it must not outlive the IR that it has seen.
    """
    check_declared = _declared_checker(op_type, replaced)
    # An operator's override is for xDSL's own driver, and asks for what our reader adds itself.
    if op_type.verify not in (Operation.verify, OperatorUse.verify):
        check_more = op_type.verify
    elif is_irdl(op_type):
        check_more = verify_irdl
    else:
        return check_declared

    def check(op: Operation) -> None:
        check_declared(op)  # First, since other checks take the operation's form for granted.
        check_more(op)

    return check


def _declared_checker(op_type: type[Operation], replaced: Any) -> Callable[[Any], None]:
    """Does what `verify_` does."""
    if (parts := verifier_parts(op_type)) is None:
        return op_type.verify_
    declared, verify_as_written = copy(parts[0]), parts[1]
    traits = [trait for trait in declared.traits if not isinstance(trait, replaced)]
    checks = [*(trait.verify for trait in traits), verify_as_written]
    declared.traits = OpTraits(tuple)
    names = {name for name, each in declared.properties.items() if each.constr in _ANY_NAME}
    passed: set[tuple[Any, ...]] = set()

    def check(op: Operation) -> None:
        signature = (
            *[id(operand.type) for operand in operands_of(op)],
            None,
            *[id(result.type) for result in op.results],
            *op.properties,
            *[
                _name_form(value) if name in names else id(value)
                for name, value in op.properties.items()
            ],
            *[id(op.attributes.get(name)) for name in declared.attributes],
            len(successors_of(op)),
            *map(_region_form, op.regions),
        )
        if signature not in passed:
            declared.verify(op)
            passed.add(signature)
        for each in checks:
            each(op)

    return check


def _name_form(name: Attribute) -> object:
    """All that the constraints of `_ANY_NAME` look at."""
    return len(name.nested_references.data) if type(name) is SymbolRefAttr else type(name)


def _region_form(region: Region) -> tuple[int, ...]:
    """All that a region's declaration constrains: one block or more, and the first's arguments."""
    if (entry := region.first_block) is None:
        return ()
    return (entry.next_block is None, *[id(argument.type) for argument in entry.args])
