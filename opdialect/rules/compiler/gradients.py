"""Compiles a Python function to an operator's gradient region."""

from types import FunctionType

from xdsl.ir import Region

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef.regions import gradient_signature
from opdialect.model.definition import Definition
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind
from opdialect.rules.callees import OperatorCallee
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.builder import RuleError, alone_or_tuple
from opdialect.rules.compiler.rules import named_arguments, parameters_of, refuse_misfits
from opdialect.rules.compiler.tensors import TensorCompiler
from opdialect.rules.writes import writes_to_given


def compile_gradient(
    function: FunctionType, definition: Definition, applied: dict[str, OperatorCallee]
) -> Region:
    """`applied` gets the operators that the rule calls, by their names in the IR."""
    takes, yields = gradient_signature(definition)
    compiler = TensorCompiler(takes, applied)
    available = named_arguments(definition, compiler.entry.args)
    count, rest = len(definition.tensor_results), compiler.entry.args[len(available) :]
    for name, values in (("out", rest[:count]), ("dout", rest[count:])):
        while name in available:
            name += "_"
        available[name] = alone_or_tuple(values)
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
    refuse_misfits(region, computes_tensors=True)
    for op, message in writes_to_given(region, compiler.definitions.__getitem__):
        raise error_at(location_of(op), message)
    return region
