"""What a dispatch target decides: how tensors are converted, and how kernels are called."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from xdsl.ir import SSAValue

from opdialect.backends.python.source import Condition, FunctionSource
from opdialect.dialects import pyboost


class Spelling(NamedTuple):
    """One step on an argument."""

    statements: Sequence[str]
    """The step in full, for any value."""
    skip_if: Sequence[Condition] | None = None
    """Quick tests that all hold only if the statements would do nothing. None if it has none."""
    brief: "Spelling | None" = None
    """The part that settles the value's Python type, if the rest depends only on its value."""


NOTHING = Spelling((), ())


def settle_tuple(
    function: FunctionSource, name: str, member_type: str, as_tuple: str, conversion: str
) -> Spelling:
    """Makes `name` a tuple of `member_type`. The loop is inline, as a call would cost more."""
    has_type, member = function.module.has_type, function.scope.claim("member")
    return Spelling(
        [
            f"if {has_type(name, 'tuple').fails}:",
            f"    {name} = {as_tuple}",
            f"for {member} in {name}:",
            f"    if {has_type(member, member_type).fails}:",
            f"        {conversion}",
            "        break",
        ]
    )


class Target(Protocol):
    """Spells the steps on tensors. `name` is the variable that holds the argument."""

    def annotation(self) -> str:
        """The type of a tensor."""
        ...

    def list_annotation(self) -> str:
        """The type of a result that is a tensor list."""
        ...

    def convert(self, function: FunctionSource, op: pyboost.ConvertOp, name: str) -> Spelling: ...

    def check(self, op: pyboost.CheckOp, name: str) -> Spelling: ...

    def promote(self, op: pyboost.PromoteOp, names: Sequence[str]) -> Spelling: ...

    def writable(self, keyword: str, value: SSAValue, name: str, always: bool) -> Spelling: ...

    def dispatch(
        self,
        function: FunctionSource,
        op: pyboost.DispatchOp,
        entry: str,
        arguments: Sequence[str],
        results: Sequence[str],
        written: Sequence[str | None],
    ) -> None:
        """Sets the variables `results`. `written` has, for each, the argument that it must be."""

    def write_back(self, function: FunctionSource, keyword: str, given: str, name: str) -> None:
        """After the dispatch, makes a write to `name` reach `given`, which the caller passed."""
