"""Compiles a Python function to an operator's gradient region."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from xdsl.ir import Attribute, Region, SSAValue

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef.gradient import ApplyOp, gradient_signature
from opdialect.dialects.shapecalc.types import port_type
from opdialect.model.definition import Argument, Definition, Kind
from opdialect.model.errors import OperatorError, counted
from opdialect.operators.gradient_writes import writes_to_given
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.builder import RuleError
from opdialect.rules.compiler.rules import (
    accepted,
    named_arguments,
    parameters_of,
    refuse_misfits,
)
from opdialect.rules.compiler.tensors import TensorCompiler, is_tensor


def compile_gradient(
    function: FunctionType, definition: Definition, applied: dict[str, Any]
) -> Region:
    """`applied` gets the operators that the rule calls, by their names in the IR."""
    takes, yields = gradient_signature(definition)
    compiler = GradientCompiler(takes, applied)
    available: dict[str, Any] = named_arguments(definition, compiler.entry.args)
    count, rest = len(definition.tensor_results), compiler.entry.args[len(available) :]
    for name, values in (("out", rest[:count]), ("dout", rest[count:])):
        while name in available:
            name += "_"
        available[name] = values[0] if count == 1 else tuple(values)
        for value in values:
            value.name_hint = name
    returned = compiler.inline(function, parameters_of(function, available))
    with compiler.at(functions.syntax_of(function)):
        # One gradient may stand alone or in a tuple, unless it is a list itself.
        is_tuple = isinstance(returned, tuple) and not any(
            each.depth for each in definition.arguments if each.kind is Kind.TENSOR
        )
        gradients = (returned,) if len(yields) == 1 and not is_tuple else returned
        if not isinstance(gradients, tuple) or len(gradients) != len(yields):
            expected = counted(len(yields), "gradient")
            raise RuleError(f"the rule must return {expected}, one for each tensor argument")
        region = compiler.finish([*map(compiler.value, gradients, yields)])
    refuse_misfits(region, is_gradient=True)
    for op, message in writes_to_given(region, lambda name: applied[name].definition):
        raise error_at(location_of(op), message)
    return region


class GradientCompiler(TensorCompiler):
    def __init__(self, argument_types: Sequence[Attribute], applied: dict[str, Any]) -> None:
        super().__init__(argument_types)
        self._applied = applied

    def call_operator(
        self, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Any:
        definition = operator.definition
        try:
            operands = [
                *map(self._operand, definition.arguments, operator.schema.bind(arguments, keywords))
            ]
        except OperatorError as error:
            raise RuleError(f"{definition.name}: {error}") from None
        self._applied[definition.op_name] = operator
        types = [port_type(result) for result in definition.results]
        writes = definition.writes_arguments
        call = ApplyOp.of(operands, types, operator=definition.op_name, writes=writes)
        results = tuple(self.add(call).results)
        return results[0] if len(results) == 1 else results

    def _operand(self, argument: Argument, value: Any) -> SSAValue:
        try:
            return self.value(accepted(argument, value), port_type(argument))
        except RuleError as error:
            # The stub converts it, as it does for any caller.
            if argument.accepted_casts or argument.handler:
                return self.value(value)
            raise OperatorError(f"'{argument.name}': {error}") from None

    def check_rebinding(self, old: Any) -> None:
        if not is_tensor(old):
            return
        calls = old.owner, *(use.operation for use in old.uses)
        has_view = any(
            isinstance(op, ApplyOp) and self._applied[op.operator].definition.view for op in calls
        )
        if has_view or sum(value is old for value in self.frame.variables.values()) > 1:
            raise RuleError(
                "this tensor has a view or a second name, which would not see the change; "
                "assign a new tensor, or call an in-place operator"
            )
