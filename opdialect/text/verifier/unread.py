"""What the parser leaves where it has reported a mistake. The verifier asks nothing of these."""

from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.utils.exceptions import PyRDLError

OUR_FAULTS = (ImportError, NameError, SyntaxError, PyRDLError)
"""xDSL raises all sorts of errors for bad input, but never these: they mean broken code."""


class UnreadOp(Operation):
    name = "opdef.unread"
    traits = traits_def()


class UnreadValue(SSAValue):
    @property
    def owner(self) -> Operation | Block:
        return UnreadOp()


def reason_of(error: Exception) -> str:
    """What to tell the user of an error that xDSL raised about their IR."""
    is_worded = error.args and not isinstance(error, KeyError)
    return str(error.args[0]) if is_worded else "this operation is malformed"
