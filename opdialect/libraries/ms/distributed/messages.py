"""Sending and receiving between two processes of a group."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, DType, Tensor, require
from opdialect.libraries.ms.base import (
    INPLACE,
    BareMargins,
    Ints,
    Natural,
    Tensors,
    define,
    ms,
)
from opdialect.libraries.ms.distributed.groups import COLLECTIVE, placeholder

_Directions: TypeAlias = Annotated[Ints, Constraint(minimum=0, maximum=1)]
_Processes: TypeAlias = Annotated[Ints, Constraint(minimum=0)]


def _sent(input: Tensor, dst: Natural, group: str, tag: int) -> Tensor:
    return placeholder(input.dtype)


for _name in ("dist_comm_isend", "inner_comm_isend"):
    define(_name, _sent, "Sends to the process `dst`. The result is a placeholder.", **COLLECTIVE)


@ms.operator(**COLLECTIVE, **INPLACE)
def dist_comm_irecv(input: Tensor, tag: int, src: Natural, group: str) -> Tensor:
    """Overwrites `input` with what the process `src` sends."""
    return input


@ms.operator(**COLLECTIVE)
def inner_comm_irecv(
    tag: int, src: Natural, shape: BareMargins, group: str, dtype: DType
) -> Tensor:
    """What the process `src` sends."""
    return Tensor(shape, dtype)


@ms.operator(writes=("input",), **COLLECTIVE)
def dist_comm_batch_isend_irecv(
    input: Tensors, group: str, op_types: _Directions, remotes_ranks: _Processes
) -> Tensor:
    """Sends each tensor whose entry of `op_types` is 0, and receives into those with 1.

    `remotes_ranks` has the other process of each. The result is a placeholder.
    """
    count = len(input)
    require(count > 0, "'input' must not be empty")
    for entries, name in ((op_types, "op_types"), (remotes_ranks, "remotes_ranks")):
        require(len(entries) == count, f"'{name}' must be as long as 'input', got {entries}")
    return placeholder()
