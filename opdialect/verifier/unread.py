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
