"""What generated Python imports. Nothing here needs xDSL."""

from opdialect.model.errors import OperatorError
from opdialect.runtime.dispatch import register_kernel

__all__ = ["OperatorError", "register_kernel"]
