"""What one operation without control flow tells of its results."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from opdialect.core.definition import Kind
from opdialect.core.errors import OperatorError
from opdialect.core.vocabulary import Tensor
from opdialect.dialects.shapecalc.regions import CalcOp, argument_names
from opdialect.dialects.shapecalc.types import INT
from opdialect.dialects.shapecalc.values import ValueOp
from opdialect.schema import attributes
from opdialect.schema.operator import Schema
from opdialect.schema.partial_values import spec_of_tensor, tensor_of
from opdialect.schema.tensor_types import scalar_class, spec_of
from opdialect.schema.uses import members_of
from opdialect.schema.verification import contradicts, result_problems
from opdialect.shapes import arithmetic
from opdialect.shapes.analysis import Origins
from opdialect.shapes.interpreter import Interpreter, interpret
from opdialect.shapes.partial import Unsized
from opdialect.transforms.infer_shapes.lattice import sharpened
from opdialect.transforms.programs import Program, is_spelled_out

_WIDE = (INT, IndexType())
"""The integer types whose arithmetic is taken not to wrap round."""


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


class Scalars:
    """Fills `Program.scalars` from constants, sizes, integer arithmetic and `shapecalc.calc`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._calls: dict[Any, Sequence[Any]] = {}

    @staticmethod
    def handles(kind: type[Operation]) -> bool:
        known = arith.ConstantOp | arith.IndexCastOp | CalcOp | ValueOp
        return issubclass(kind, known) or kind in arithmetic.BINARY or kind.name == "tensor.dim"

    def evaluate(self, op: Operation) -> None:
        scalars = self._program.scalars
        for result in op.results:
            scalars.pop(result, None)
        if isinstance(op, CalcOp):
            scalars.update(zip(op.results, self._calc(op), strict=True))
        elif isinstance(op, arith.ConstantOp):
            if scalar_class(op.result.type):
                scalars[op.result] = attributes.value_of(op.value)
        elif op.name == "tensor.dim":
            tensor, axis = map(self._program.value_of, op.operands)
            if isinstance(tensor.shape, tuple) and axis in range(len(tensor.shape)):
                scalars[op.results[0]] = tensor.shape[axis]
        elif isinstance(op, arith.IndexCastOp):
            if op.input.type in _WIDE and op.result.type in _WIDE:
                scalars[op.result] = self._program.value_of(op.input)
        elif isinstance(op, ValueOp) or op.results[0].type in _WIDE:
            assert op.parent is not None and op.parent.parent is not None
            interpreter = Interpreter(Origins(op.parent.parent, ()))
            interpreter.values = {value: self._program.value_of(value) for value in op.operands}
            interpreter.evaluate(op)
            scalars[op.results[0]] = interpreter.values[op.results[0]]

    def _calc(self, op: CalcOp) -> Sequence[Any]:
        program = self._program
        signature = op.functor and program.signature(op.operands)
        key = signature and (op.functor, op.groups, op.result_types, signature)
        if key in self._calls:
            return self._calls[key]
        region = program.functors.region_of(op)
        origins = Origins(region, argument_names(region))
        try:
            results = interpret(region, [*map(program.value_of, op.operands)], origins)
        except OperatorError as error:
            raise error.within(op.subject) if op.subject else error from None
        if key and is_spelled_out(tuple(results)):
            self._calls[key] = results
        return results
