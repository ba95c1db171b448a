"""What can be wrong with a kernel."""

from opdialect.model.errors import OperatorError


class KernelSignatureError(OperatorError, TypeError):
    """A kernel cannot take the arguments of its operator."""


class KernelResultError(OperatorError):
    """A kernel returned something other than what its operator's definition and rule say."""
