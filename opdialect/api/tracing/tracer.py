"""Turns the calls of stubs into the operations of one block."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

import opdialect
from opdialect.api.operator import Operator
from opdialect.api.tracing.numbers import calculation
from opdialect.api.tracing.values import Memory, TracedNumber, TracedTensor, TraceError, known_of
from opdialect.core.conversions import convert
from opdialect.core.definition import Argument, Kind
from opdialect.core.errors import OperatorError
from opdialect.core.spec import TensorSpec
from opdialect.diagnostics import Location
from opdialect.diagnostics.locations import location_attribute
from opdialect.dialects.shapecalc.types import LITERAL_TYPES
from opdialect.runtime import arguments, arrays
from opdialect.runtime.dispatch import Entry
from opdialect.schema.partial_values import value_of_type
from opdialect.schema.tensor_types import spec_of, type_of
from opdialect.shapes.constants import constant_op

_OUR_FILES = (str(Path(opdialect.__file__).parent), "<opdialect")


class Tracer:
    def __init__(self) -> None:
        self.block = Block()
        self.operators: dict[str, Operator] = {}
        """Those that were called, by their names in the IR."""
        self._known: dict[SSAValue, Any] = {}
        self._constants: dict[int, tuple[np.ndarray, DenseIntOrFPElementsAttr, SSAValue]] = {}

    def parameter(self, type: Attribute, name: str) -> Any:
        value = self.block.insert_arg(type, len(self.block.args))
        if SSAValue.is_valid_name(name):
            value.name_hint = name
        return self._traced(value, Memory(is_the_callers=True))

    def call(self, entry: Entry, *given: Any) -> Any:
        """Stands in for a stub, and returns its results in the same form."""
        operator: Operator = entry.origin
        try:
            if self.operators.setdefault(entry.operator, operator) is not operator:
                raise OperatorError(f"two libraries in one trace have '{entry.operator}'")
            _refuse_writes_to_arrays(operator, given)
            values = [*map(self._argument, operator.arguments, given)]
        except OperatorError as error:
            raise error.within(operator.definition.name) from None
        use = self._add(operator.schema.build(values, value_of=self._known.__getitem__))
        named = {each.name: value for each, value in zip(operator.arguments, given, strict=True)}
        entries = zip(
            operator.definition.results, operator.schema.form.results_of(use), strict=True
        )
        results = [
            self._results(entry, named.get(result.inplace or operator.definition.view or ""))
            for result, entry in entries
        ]
        if operator.definition.collective:
            results.append(None)  # A program has no handle to wait on.
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def value(self, name: str, given: Any, casts: tuple[str, ...] = ("number",)) -> SSAValue:
        """A tensor or a number as a value of the program."""
        if isinstance(given, TracedTensor):
            return self._own(name, given.value)
        if isinstance(given, TracedNumber):
            is_value = given.function == "value"
            return self._own(name, given.operands[0]) if is_value else self._calculate(name, given)
        given = arrays.weak_tensor(name, given, casts)
        if isinstance(given, np.ndarray):
            return self._constant(given)
        return self._define(constant_op(given, LITERAL_TYPES[type(given)]), given)

    def _argument(self, argument: Argument, given: Any) -> Any:
        name = argument.name
        if given is arguments.REQUIRED:
            raise arguments.missing(name)
        if given is None and argument.optional:
            return None
        if argument.kind is Kind.TENSOR and argument.depth:
            return tuple([self.value(name, member, ()) for member in arrays.members(name, given)])
        if argument.kind is Kind.TENSOR or isinstance(given, TracedTensor | TracedNumber):
            return self.value(name, given, argument.accepted_casts)
        if isinstance(given, tuple | list) and TracedNumber in map(type, given):
            members = [
                member if isinstance(member, TracedNumber) else convert(name, member, argument.kind)
                for member in given
            ]
            return self._calculate(name, members)
        return given

    def _own(self, name: str, value: SSAValue) -> SSAValue:
        if value not in self._known:
            raise TraceError(f"'{name}' comes from another trace")
        return value

    def _calculate(self, name: str, numbers: TracedNumber | Sequence[Any]) -> SSAValue:
        calc = calculation(numbers)
        for operand in calc.operands:
            self._own(name, operand)
        is_one = isinstance(numbers, TracedNumber)
        return self._define(calc, numbers.known if is_one else tuple(map(known_of, numbers)))

    def _constant(self, array: np.ndarray) -> SSAValue:
        """An array is one constant until its owner changes it."""
        # xDSL stores true as all ones.
        data = (-array.view(np.int8) if array.dtype == bool else array).tobytes()
        type: Any = type_of(TensorSpec(array.shape, array.dtype))
        dense = DenseIntOrFPElementsAttr(type, BytesAttr(data))
        if (earlier := self._constants.get(id(array))) is None or earlier[1] != dense:
            op = arith.ConstantOp(dense)
            value = self._define(op, value_of_type(op.result))
            earlier = self._constants[id(array)] = (array, dense, value)
        return earlier[2]

    def _define(self, op: Operation, known: Any) -> SSAValue:
        (value,) = self._add(op).results
        self._known[value] = known
        return value

    def _add(self, op: Operation) -> Operation:
        """Locates `op` at the user's call, for the messages of later passes."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename.startswith(_OUR_FILES):
            frame = frame.f_back
        if frame:
            op.location = location_attribute(Location(frame.f_code.co_filename, frame.f_lineno, 1))
        self.block.add_op(op)
        return op

    def _results(self, entry: Any, base: Any) -> Any:
        """`base` is the argument whose memory they share, if any."""
        if not isinstance(entry, tuple):
            return self._traced(entry, base.memory if isinstance(base, TracedTensor) else Memory())
        bases = base if isinstance(base, tuple | list) else [base] * len(entry)
        return [*map(self._results, entry, bases)]

    def _traced(self, value: SSAValue | None, memory: Memory) -> Any:
        if value is None:
            return None
        known = self._known[value] = value_of_type(value)
        if spec_of(value.type):
            return TracedTensor(value, known, memory)
        return TracedNumber("value", (value,), known)


def _refuse_writes_to_arrays(operator: Operator, given: Sequence[Any]) -> None:
    """The program would write its own constant, and NumPy would go on seeing the old values."""
    targets = {result.inplace for result in operator.definition.results}
    for argument, value in zip(operator.arguments, given, strict=True):
        members = value if isinstance(value, tuple | list) else (value,)
        if argument.name in targets and any(isinstance(each, np.ndarray) for each in members):
            raise TraceError(
                f"'{argument.name}' is written in place, but the trace does not follow that array; "
                "make it an argument, or the result of an operator such as clone"
            )
