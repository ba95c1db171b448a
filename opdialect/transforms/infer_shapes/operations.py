"""What one operation without control flow tells of its results."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Attribute, Operation, OpResult
from xdsl.utils.exceptions import VerifyException

from opdialect.model.errors import OperatorError
from opdialect.model.vocabulary import Tensor
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import spec_of_tensor, tensor_of
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import members_of
from opdialect.operators.verification import contradicts, result_problems
from opdialect.rules.partial import Unsized
from opdialect.transforms.infer_shapes.lattice import sharpened
from opdialect.transforms.programs import Program


def result_types(
    program: Program,
    schema: Schema,
    op: Operation,
    declared: Sequence[Attribute],
    name_sizes: Callable[[OpResult, Tensor], Tensor],
) -> list[Attribute]:
    """The types of a use's results, which were `declared`. Raises a contradiction."""
    inferred = program.results_of(schema, op)
    types = list(declared)
    for entry, found in zip(schema.form.results_of(op), inferred, strict=True):
        if found is None or entry is None:
            continue
        results = members_of(entry)
        if isinstance(found, Unsized):
            found = tuple(map(found.item, range(len(results))))
        tensors = members_of(found)
        ports = [declared[result.index] for result in results]
        if len(tensors) != len(results) or not all(map(_fits, ports, tensors)):
            raise OperatorError("; ".join(result_problems(schema, op, inferred, declared)))
        for result, tensor in zip(results, tensors, strict=True):
            spec = spec_of_tensor(name_sizes(result, tensor))
            types[result.index] = sharpened(declared[result.index], spec)
    return types


def _fits(type: Attribute, tensor: Any) -> bool:
    declared = spec_of(type)
    if declared is None or not isinstance(tensor, Tensor):
        return True
    if declared.dtype == tensor.dtype and declared.shape in (None, tensor.shape):
        return True
    return not contradicts(tensor_of(declared), tensor)


def irdl_allows(schema: Schema, op: Operation) -> bool:
    """Handwritten IRDL may name exact types, which more precise ones then fail to match."""
    try:
        schema.verify(op)
    except VerifyException:
        return False
    return True
