"""The types of lowered functions, and the attributes that say what those types no longer do."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Region

from opdialect.model.dtypes import UNSIGNED
from opdialect.operators.tensor_types import dtype_of, scalar_class, spec_of
from opdialect.transforms.lower_linalg.emitter import CannotLower, element_type
from opdialect.transforms.lower_linalg.tensors import tensor_type

DTYPE = "opdialect.dtype"
"""On an argument or a result whose signless integers are unsigned."""
WRITES = "opdialect.writes"
"""On a result that is the new value of the argument at this position."""
OPERATOR = "opdialect.operator"
"""On an external function: the operator that it stands for."""
ARGUMENTS = "opdialect.arguments"
"""Beside that, the arguments that are the same for all its calls."""


def lowered_type(type: Attribute) -> Attribute:
    """Without names of sizes, and without signs."""
    if (spec := spec_of(type)) is not None:
        if spec.shape is None:
            raise CannotLower("only a run tells a rank")
        return tensor_type(spec.shape, spec.dtype)
    if scalar_class(type) is None:
        raise CannotLower(f"it needs a value of {type}, which is no tensor and no number")
    return element_type(dtype_of(type))


def lowered_function(
    name: str,
    inputs: Sequence[Attribute],
    outputs: Sequence[Attribute],
    written: Sequence[int],
    body: Region,
    visibility: builtin.StringAttr | str | None,
) -> func.FuncOp:
    """From the types of the program. The `written` arguments become further results."""
    arguments = [*map(_notes, inputs)]
    results = [*map(_notes, outputs)]
    results += [arguments[at] | {WRITES: builtin.IntegerAttr(at, 64)} for at in written]
    outputs = [*outputs, *(inputs[at] for at in written)]
    return func.FuncOp(
        name,
        ([*map(lowered_type, inputs)], [*map(lowered_type, outputs)]),
        body,
        visibility,
        arg_attrs=_dictionaries(arguments),
        res_attrs=_dictionaries(results),
    )


def _notes(type: Attribute) -> dict[str, Attribute]:
    dtype = dtype_of(getattr(type, "element_type", type))
    return {DTYPE: builtin.StringAttr(dtype)} if dtype in UNSIGNED else {}


def _dictionaries(notes: Sequence[Mapping[str, Attribute]]) -> Any:
    return builtin.ArrayAttr(map(builtin.DictionaryAttr, notes)) if any(notes) else None


def written_arguments(function: func.FuncOp) -> list[int]:
    """Of a lowered function, in the order of the results that they add."""
    notes: Any = [each.data for each in function.res_attrs or ()]
    return [each[WRITES].value.data for each in notes if WRITES in each]
