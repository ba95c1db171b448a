"""What the parser leaves where it has reported a mistake. The verifier asks nothing of these."""

from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import traits_def


class UnreadOp(Operation):
    name = "opdef.unread"
    traits = traits_def()


class UnreadValue(SSAValue):
    @property
    def owner(self) -> Operation | Block:
        return UnreadOp()
