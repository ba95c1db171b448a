"""Replaces arithmetic on tensors that hold sizes with the formulas that inference finds for it.

Only the ends of such arithmetic are rewritten: the operands through which other operations read
it. What lies behind them is dead then, and goes with the rest of the dead code.
"""

from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.builder import Builder
from xdsl.dialects import arith, func
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import result_only_effects

from opdialect.dialects.shapecalc.bridges import FromTensorOp, ToTensorOp
from opdialect.dialects.shapecalc.types import INT, SHAPE
from opdialect.dialects.traits import holds_program
from opdialect.model.dtypes import INTEGERS
from opdialect.model.kinds import Kind
from opdialect.model.sizes import Size
from opdialect.operators.analysis.known_values import may_be_small
from opdialect.operators.analysis.size_names import bears_callees_names
from opdialect.operators.calls import fits_kind
from opdialect.operators.contents import Contents
from opdialect.operators.named_sizes import Axis, calculation_on_axes, can_calculate
from opdialect.operators.operations import cast_op, is_tensor, program_operations
from opdialect.operators.operator import OperatorUse
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import dynamic_names
from opdialect.rules.constants import constant_op
from opdialect.transforms.canonicalize.replacing import given_to_unknown_code
from opdialect.transforms.claim_checks import check_claims
from opdialect.transforms.programs import Program

_FOLDED_DTYPES = frozenset(["bool", *INTEGERS])


class WaryProgram(Program):
    """It also trusts no contents that code without declared effects could write."""

    def also_written(self) -> Sequence[SSAValue]:
        return [*given_to_unknown_code(self.module)]


def fold_shape_arithmetic(program: WaryProgram) -> None:
    functions = [op for op in program_operations(program.module) if isinstance(op, func.FuncOp)]
    for function in functions:
        candidates = [op for op in program_operations(function) if _may_be_arithmetic(op)]
        if any(_known_results(program, op) for op in candidates):
            # A formula may rest on a declared type, whose operation may be dead afterwards.
            check_claims(program, function)
            for block in function.body.blocks:
                _Folder(program).walk(block, _Scope(ChainMap(), ChainMap()))


def _may_be_arithmetic(op: Operation) -> bool:
    """What has only constants as operands is left to `folding`, which runs the kernel."""
    if not isinstance(op, OperatorUse) or not op.results:
        return False
    for result in op.results:
        spec = spec_of(result.type)
        if spec is None or spec.dtype not in _FOLDED_DTYPES or not may_be_small(result.type):
            return False
    return not all(isinstance(operand.owner, arith.ConstantOp) for operand in op.operands)


def _known_results(program: Program, op: Operation) -> Sequence[Contents]:
    """Empty unless numbers, or a list of formulas, can stand for each result."""
    found = [*map(program.followed, op.results)]
    are_known = all(isinstance(each, Contents) and _has_spelling(each) for each in found)
    return found if are_known and result_only_effects(op) else ()


def _has_spelling(tensor: Contents) -> bool:
    if all(isinstance(each, int) for each in tensor.elements):
        return True
    if tensor.dtype != "int64" or tensor.ndim > 1:
        return False
    return not any(isinstance(each, Size) and each.is_from_data for each in tensor.elements)


@dataclass
class _Scope:
    """What is visible at one place of a function."""

    axes: ChainMap[str, Axis]
    replacements: ChainMap[Hashable, SSAValue]

    def nested(self) -> "_Scope":
        return _Scope(self.axes.new_child(), self.replacements.new_child())


class _Folder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._folded: dict[SSAValue, Contents] = {}

    def walk(self, block: Block, scope: _Scope) -> None:
        self._note_axes(block.args, scope)
        for op in [*block.ops]:
            if self._fold(op, scope):
                continue
            self._replace_operands(op, scope)
            if holds_program(op) and not isinstance(op, func.FuncOp):
                for inner in (each for region in op.regions for each in region.blocks):
                    self.walk(inner, scope.nested())
            self._note_axes(op.results, scope)

    def _note_axes(self, values: Sequence[SSAValue], scope: _Scope) -> None:
        """Sizes come from the earliest tensors that tell them, so later ones need not be kept."""
        for value in values:
            if not is_tensor(value) or bears_callees_names(value):
                continue
            shape = self._program.followed(value).shape
            for axis, size in enumerate(shape if isinstance(shape, tuple) else ()):
                if isinstance(size, Size) and not can_calculate(size, scope.axes):
                    scope.axes[size.text] = value, axis

    def _fold(self, op: Operation, scope: _Scope) -> bool:
        found = _known_results(self._program, op) if _may_be_arithmetic(op) else ()
        elements = (element for tensor in found for element in tensor.elements)
        if not found or not all(can_calculate(each, scope.axes) for each in elements):
            return False
        self._folded.update(zip(op.results, found, strict=True))
        return True

    def _replace_operands(self, op: Operation, scope: _Scope) -> None:
        if not any(operand in self._folded for operand in op.operands):
            return
        for at, type in enumerate(self._wanted_types(op)):
            if (old := op.operands[at]) not in self._folded:
                continue
            if (old, type) not in scope.replacements:
                builder = Builder(InsertPoint.before(op))
                scope.replacements[old, type] = self._spelled(old, type, scope, builder)
            new = scope.replacements[old, type]
            if isinstance(op, FromTensorOp) and type is not None:
                op.numbers.replace_all_uses_with(new)
            else:
                op.operands[at] = new

    def _wanted_types(self, op: Operation) -> Iterator[Attribute | None]:
        """For each operand, the type of the numbers that can take its place, if any can."""
        arguments = {}
        if isinstance(op, OperatorUse):
            by_name = {each.name: each for each in op.SCHEMA.definition.arguments}
            first = len(op.SCHEMA.form.static_operands(op))
            arguments = dict(enumerate(map(by_name.get, dynamic_names(op.attributes)), first))
        for at, operand in enumerate(op.operands):
            tensor = self._folded.get(operand)
            if tensor is None or tensor.dtype != "int64" or tensor.ndim > 1:
                yield None
                continue
            type = SHAPE if tensor.ndim else INT
            if isinstance(op, FromTensorOp):
                fits = op.numbers.type == type
            elif (argument := arguments.get(at)) is not None:
                takes_ints = argument.kind.base is Kind.INT and argument.depth == tensor.ndim
                fits = takes_ints and fits_kind(argument, type)
            else:
                fits = False
            yield type if fits else None

    def _spelled(
        self, old: SSAValue, type: Attribute | None, scope: _Scope, builder: Builder
    ) -> SSAValue:
        """`old` as numbers of `type`, or without one as a tensor."""

        def add(op: Operation) -> SSAValue:
            assert isinstance(old.owner, Operation)
            op.location = old.owner.location
            return builder.insert(op).results[0]

        tensor = self._folded[old]
        numbers: Any = tensor.elements if tensor.ndim else tensor.elements[0]
        if any(isinstance(each, Size) for each in tensor.elements):
            new = add(calculation_on_axes(numbers, scope.axes))
            if type is None:
                new = add(ToTensorOp.on(new, old.type))
        elif type is not None:
            new = add(constant_op(numbers, type))
        else:
            new = add(_tensor_constant(tensor))
            if new.type != old.type:
                new = add(cast_op(new, old.type))
        new.name_hint = old.name_hint
        return new


def _tensor_constant(tensor: Contents) -> arith.ConstantOp:
    import numpy as np

    from opdialect.operators.array_constants import dense_of_array

    array = np.array(tensor.elements, tensor.dtype).reshape(tensor.shape)
    return arith.ConstantOp(dense_of_array(array))
