"""Why a composite was not put where its body nearly fits."""

from xdsl.ir import Operation, OpResult

from opdialect.transforms.fuse.calls import Given, Scalar
from opdialect.transforms.fuse.matching import Mismatch
from opdialect.transforms.fuse.patterns import (
    Members,
    Node,
    Parameter,
    Result,
    Wildcard,
    options_of,
)


class Miss(Exception):
    def __init__(self, reason: str, culprit: Operation | None = None) -> None:
        self.reason = reason
        self.culprit = culprit
        """The operation that the reason speaks of."""


def described(mismatch: Mismatch) -> Miss:
    if (goal := mismatch.goal) is None:
        return Miss("one of its other results is not computed nearby")
    argument = goal.call.operator.SCHEMA.definition.arguments[goal.position]
    subject = f"'{argument.name}' of '{goal.user.name}'"
    if isinstance(goal.node, Parameter) and goal.node.is_tensor:
        reason = f"{subject} is not the tensor that stands for '{goal.node.name}' elsewhere"
        return Miss(reason, goal.user)
    wanted = " or ".join(dict.fromkeys(map(_node_text, options_of(goal.node))))
    found = _given_text(goal.given)
    if found == wanted:
        found = f"another {found.removeprefix('a ')}"
    return Miss(f"{subject} is {found}, where the body has {wanted}", goal.user)


def _node_text(node: Node) -> str:
    match node:
        case Result():
            return f"a result of '{node.call.operator.name}'"
        case Scalar():
            return str(node)
        case Members():
            return f"a list of {len(node.members)}"
        case Parameter():
            return f"its argument '{node.name}'"
        case Wildcard(is_tensor=True):
            return "a tensor"
    return "a number or another value that is no tensor"


def _given_text(given: Given) -> str:
    match given:
        case Scalar():
            return str(given)
        case tuple():
            return f"a list of {len(given)}"
        case OpResult():
            return f"a result of '{given.op.name}'"
    return "an argument"
