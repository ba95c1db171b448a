"""The rules of MLIR's IRDL verifier that xDSL's lacks. Those on names are in `backends.irdl`."""

from xdsl.dialects.irdl import irdl
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from opdialect.model.errors import counted

_DEFINITIONS = (irdl.OperationOp, irdl.TypeOp, irdl.AttributeOp)
_ONLY_IN_OPERATIONS = (irdl.AttributesOp, irdl.RegionOp, irdl.RegionsOp)


def verify_irdl(op: Operation) -> None:
    """For an operation of the `irdl` dialect that has passed its own checks."""
    parent = op.parent_op()
    if isinstance(op, _ONLY_IN_OPERATIONS) and not isinstance(parent, irdl.OperationOp):
        raise VerifyException(f"'{op.name}' belongs in an irdl.operation")
    if op.results and not isinstance(parent, _DEFINITIONS):
        raise VerifyException(
            f"'{op.name}' belongs in an irdl.operation, irdl.type or irdl.attribute"
        )
    if op.regions and op.regions[0].block.args:
        raise VerifyException(f"the body of '{op.name}' takes no arguments")
    match op:
        case irdl.RegionOp() if op.number_of_blocks is not None:
            if (blocks := op.number_of_blocks.value.data) < 1:
                raise VerifyException(f"the size of a region is at least 1 block, not {blocks}")
        case irdl.AllOfOp() | irdl.AnyOfOp() if not op.args:
            raise VerifyException(f"'{op.name}' needs at least one constraint")
        case irdl.OperandsOp() | irdl.ResultsOp():
            _verify_one_each(op, "name", len(op.names))
            _verify_one_each(op, "variadicity", len(op.variadicity.value))
        case irdl.ParametersOp() | irdl.RegionsOp():
            _verify_one_each(op, "name", len(op.names))


def _verify_one_each(op: Operation, what: str, count: int) -> None:
    if count != len(op.operands):
        constraints = counted(len(op.operands), "constraint")
        raise VerifyException(f"'{op.name}' has {constraints} and needs a {what} for each")
