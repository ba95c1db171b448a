"""The form of a gradient rule and of a body: a shape region that may also apply operators."""

from collections.abc import Iterator

from xdsl.ir import Attribute, Region
from xdsl.irdl import irdl_op_definition

from opdialect.dialects.shapecalc.types import kind_type, port_type
from opdialect.dialects.step import Step, option
from opdialect.model.definition import Definition
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind


@irdl_op_definition
class ApplyOp(Step):
    """Calls an operator, with one operand for each argument, as a caller would pass it."""

    name = "opdef.apply"
    operator = option(str)
    writes = option(bool, False)
    """Whether the operator writes an argument, so that calls must keep their order."""

    def misfit(self, callee: Definition) -> str | None:
        """How it disagrees with the definition of its operator, if it does."""
        name, arguments = self.operator, callee.arguments
        if len(self.operands) != len(arguments):
            return f"'{name}' takes {counted(len(arguments), 'argument')}, and needs them all"
        if self.result_types != (types := tuple(map(port_type, callee.results))):
            return f"'{name}' gives ({', '.join(map(str, types))})"
        if self.writes != callee.writes_arguments:
            return f"a call of '{name}' must have writes = {str(callee.writes_arguments).lower()}"
        return None


def applications(region: Region | None) -> Iterator[ApplyOp]:
    return (op for op in (region.walk() if region else ()) if isinstance(op, ApplyOp))


def body_signature(definition: Definition) -> tuple[list[Attribute], list[Attribute]]:
    """A body takes the arguments, converted and promoted, and yields the results."""
    return [*map(port_type, definition.arguments)], [*map(port_type, definition.results)]


def gradient_signature(definition: Definition) -> tuple[list[Attribute], list[Attribute]]:
    """What a gradient rule takes and yields.

    It takes the arguments, the tensor results, and the gradients of those. It yields a gradient or
    None for each tensor argument; the caller sums and casts it to that argument's shape and dtype.
    """
    results = [*map(port_type, definition.tensor_results)]
    tensors = [argument for argument in definition.arguments if argument.kind is Kind.TENSOR]
    return (
        [*map(port_type, definition.arguments), *results, *results],
        [kind_type(Kind.TENSOR, argument.depth, optional=True) for argument in tensors],
    )
