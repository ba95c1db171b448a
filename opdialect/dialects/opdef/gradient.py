"""The form of a gradient rule: a shape region that may also apply operators."""

from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition

from opdialect.dialects.shapecalc.types import kind_type, port_type
from opdialect.dialects.step import Step, option
from opdialect.model.definition import Definition
from opdialect.model.kinds import Kind


@irdl_op_definition
class ApplyOp(Step):
    """Calls an operator, with one operand for each argument, as a caller would pass it."""

    name = "opdef.apply"
    operator = option(str)
    writes = option(bool, False)
    """Whether the operator writes an argument, so that calls must keep their order."""


def gradient_signature(definition: Definition) -> tuple[list[Attribute], list[Attribute]]:
    """What the region takes and yields.

    It takes the arguments, the tensor results, and the gradients of those. It yields a gradient or
    None for each tensor argument; the caller sums and casts it to that argument's shape and dtype.
    """
    results = [*map(port_type, definition.tensor_results)]
    tensors = [argument for argument in definition.arguments if argument.kind is Kind.TENSOR]
    return (
        [*map(port_type, definition.arguments), *results, *results],
        [kind_type(Kind.TENSOR, argument.depth, optional=True) for argument in tensors],
    )
