"""What one operation without control flow tells of its results."""

from typing import Any

from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import spec_of_tensor, tensor_of
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import members_of
from opdialect.operators.verification import contradicts, result_problems
from opdialect.rules.partial import Unsized
from opdialect.transforms.infer_shapes.lattice import sharpened
from opdialect.transforms.programs import Program


def result_types(program: Program, schema: Schema, op: Operation) -> list[Attribute]:
    """The types of a use whose results have their declared types. Raises a contradiction."""
    given = program.arguments_of(schema, op)
    inferred = schema.calls.result_values(given, program.value_of)
    types, is_consistent = [], True
    entries = zip(schema.definition.results, schema.form.results_of(op), inferred, strict=True)
    for result, entry, found in entries:
        values = members_of(entry)
        declared = [value.type for value in values]
        if result.kind is not Kind.TENSOR or found is None or entry is None:
            types += declared
            continue
        if isinstance(found, Unsized):
            found = tuple(map(found.item, range(len(values))))
        tensors = found if isinstance(found, tuple) else (found,)
        is_consistent &= len(tensors) == len(values) and all(map(fits, declared, tensors))
        if is_consistent:
            types += map(sharpened, declared, map(spec_of_tensor, tensors))
    if not is_consistent:
        raise OperatorError("; ".join(result_problems(schema, op, given, program.value_of)))
    return types


def fits(type: Attribute, tensor: Any) -> bool:
    declared = spec_of(type)
    if declared is None or not isinstance(tensor, Tensor):
        return True
    if declared.dtype == tensor.dtype and declared.shape in (None, tensor.shape):
        return True
    return not contradicts(tensor_of(declared), tensor)


def irdl_allows(schema: Schema, op: Operation) -> bool:
    """Handwritten IRDL may name exact types, which more precise ones then fail to match."""
    try:
        if schema.signature is not None:
            schema.verify(op)
    except VerifyException:
        return False
    return True
