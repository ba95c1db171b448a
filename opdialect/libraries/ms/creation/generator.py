"""The state of a random generator: the `seed` and the `offset` that random operators take."""

from typing import Annotated, TypeAlias

from opdialect.api import Constraint, Tensor, require
from opdialect.libraries.ms.base import CONSTANT, INTERNAL, ms
from opdialect.libraries.ms.rules import require_dtype, require_type

STEP, RESEED, GET_STATE, SET_STATE, MANUAL_SEED, INITIAL_SEED = range(6)
STATE_BYTES = 16

_Command: TypeAlias = Annotated[int, Constraint(minimum=STEP, maximum=INITIAL_SEED)]


def _require_word(tensor: Tensor, name: str) -> None:
    require_dtype(tensor, "int64", name)
    require(tensor.size == 1, f"'{name}' must have one element, got shape {tensor.shape}")


@ms.operator(
    results=("seed", "offset", "state"),
    writes=("inputs",),
    labels={"side_effect_hidden": True},
    **INTERNAL,
    **CONSTANT,
)
def generator(cmd: _Command, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """Reads or updates a seed and an offset, which are the first two of `inputs`.

    `cmd` 0 adds the third input to the offset, and returns the offset from before. 1 takes a new
    seed from the system, and 4 takes the third input for it; both set the offset to 0. 3 restores
    the state in the third input. 2 and 5 change nothing.

    `state` has the bytes of the returned seed and offset, lowest first.
    """
    count = 3 if cmd in (STEP, SET_STATE, MANUAL_SEED) else 2
    require(len(inputs) == count, f"'cmd' {cmd} takes {count} 'inputs', got {len(inputs)}")
    _require_word(inputs[0], "inputs[0]")
    _require_word(inputs[1], "inputs[1]")
    if cmd == SET_STATE:
        require_type(inputs[2], (STATE_BYTES,), "uint8", "inputs[2]")
    elif count == 3:
        _require_word(inputs[2], "inputs[2]")
    word = Tensor((1,), "int64")
    return word, word, Tensor((STATE_BYTES,), "uint8")
