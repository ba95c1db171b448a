"""The shape rule of a composite: its body, with each call replaced by the callee's rule."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.definition import Argument, Definition
from opdialect.model.kinds import Kind
from opdialect.rules.analysis import misfits
from opdialect.rules.callees import CalledOperator
from opdialect.rules.compiler.builder import RuleError, RuleValue
from opdialect.rules.compiler.operator_calls import (
    UnreadContents,
    check_constraints,
    inline_operator,
)
from opdialect.rules.compiler.semantics import Semantics
from opdialect.rules.constants import constant_value


class _NoRule(Exception):
    """Only running the kernels tells the shapes."""


def derive_rule(
    body: Region, definition: Definition, callee: Callable[[str], CalledOperator]
) -> Region | None:
    """None where a callee has no rule, or the body computes with what tensors hold."""
    deriver = _Deriver(body, callee)
    *steps, end = body.block.ops
    try:
        for op in steps:
            deriver.copy(op)
        results = zip(definition.results, end.operands, strict=True)
        tensors = [deriver.copy_of(value) for port, value in results if port.kind is Kind.TENSOR]
    except (_NoRule, UnreadContents):
        return None
    deriver.build.location = end.location
    rule = deriver.build.finish(tensors)
    return None if any(misfits(rule)) else rule


def with_checks(body: Region, definition: Definition, own_rule: Region | None) -> Region:
    """`body` after what a stub would check first: the arguments' constraints, and its own rule."""
    build = Semantics(body.block.arg_types)
    check_constraints(build, definition, build.entry.args)
    if own_rule is not None:
        build.copy_of(own_rule, build.entry.args)
    if build.entry.is_empty:
        return body
    for old, new in zip(body.block.args, build.entry.args, strict=True):
        new.name_hint = old.name_hint
    return build.finish(build.copy_of(body, build.entry.args))


def constraint_checks(definition: Definition, argument: Argument) -> Region:
    """A region that takes one tensor of `argument`, and requires its dtype and rank."""
    alone = replace(argument, depth=0, optional=False)
    build = Semantics([TENSOR])
    check_constraints(
        build, Definition(definition.dialect, definition.name, (alone,)), build.entry.args
    )
    return build.finish([])


class _Deriver:
    def __init__(self, body: Region, callee: Callable[[str], CalledOperator]) -> None:
        self.build = Semantics(body.block.arg_types)
        self._callee = callee
        self._copies: dict[SSAValue, SSAValue] = {}
        self._pair(body.block, self.build.entry)

    def _pair(self, original: Block, copy: Block) -> None:
        for old, new in zip(original.args, copy.args, strict=True):
            self._copies[old], new.name_hint = new, old.name_hint

    def copy_of(self, value: SSAValue) -> SSAValue:
        if value not in self._copies:
            raise _NoRule  # A result that is no tensor, of which a rule says nothing.
        return self._copies[value]

    def copy(self, op: Operation) -> None:
        build = self.build
        if isinstance(op, ApplyOp):
            self._inline(op)
            return
        for operand in op.operands:
            self.copy_of(operand)
        copy = op.clone_without_regions(self._copies)
        for region, copied in zip(op.regions, copy.regions, strict=True):
            for block in region.blocks:
                with build.inside(Block(arg_types=block.arg_types)) as inner:
                    self._pair(block, inner)
                    for each in block.ops:
                        self.copy(each)
                copied.add_block(inner)
        build.location = op.location
        build.add(copy)

    def _inline(self, op: ApplyOp) -> None:
        callee = self._callee(op.operator)
        if callee.rule is None:
            if callee.definition.tensor_results:
                raise _NoRule
            return
        self.build.location = op.location
        try:
            found = inline_operator(self.build, callee, [*map(self._given, op.operands)], {})
        except UnreadContents:
            raise
        except RuleError as error:
            raise error_at(location_of(op), str(error)) from None
        ports = zip(callee.definition.results, op.results, strict=True)
        tensors = [result for port, result in ports if port.kind is Kind.TENSOR]
        for result, value in zip(tensors, found, strict=True):
            self._copies[result], value.name_hint = value, value.name_hint or result.name_hint

    def _given(self, operand: SSAValue) -> RuleValue:
        """An operand as a Python rule would have passed it, so that constants are checked now."""
        match op := operand.owner:
            case arith.ConstantOp() | values.ConstantOp():
                return constant_value(op)
            case values.SomeOp():
                return self._given(op.operands[0])
            case values.ListOp():
                return tuple(map(self._given, op.operands))
            case _:
                return self.copy_of(operand)
