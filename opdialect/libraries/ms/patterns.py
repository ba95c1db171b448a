"""What the patterns of `ms` share. A family's are in `X_patterns.py`.

A pattern says only that two values are equal. `--canonicalize` sees to writes, to shared memory and
to the types that a run checks.
"""

from typing import Any, TypeAlias

from xdsl.ir import Operation, SSAValue

from opdialect.api import Operator
from opdialect.operators.analysis.binds import BindProver
from opdialect.operators.building import functors_behind
from opdialect.operators.operator import direct_schema
from opdialect.operators.tensor_types import spec_of

Use: TypeAlias = Any
"""An operation, with its operator's arguments and results as properties."""

Replacement: TypeAlias = SSAValue | Operation | None


def made_by(value: SSAValue, *operators: Operator) -> Use | None:
    """The operation that gives `value`, if it is a use of one of `operators`."""
    names = [operator.definition.op_name for operator in operators]
    return value.owner if isinstance(value.owner, Operation) and value.owner.name in names else None


def dtype_of(value: SSAValue) -> str | None:
    """None for a number too."""
    return spec.dtype if (spec := spec_of(value.type)) else None


def known_arguments(use: Use) -> list[Any]:
    """As its shape rule gets them: a tensor has a `shape`, and a computed size is a formula."""
    known = BindProver(direct_schema, functors_behind(use.operands))
    known.evaluate_definitions(use.operands)
    return known.argument_values(use.SCHEMA, use)
