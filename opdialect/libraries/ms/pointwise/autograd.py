"""The operator that steers differentiation. MindSpore has it too, but not in its YAML."""

from opdialect.api import Tensor
from opdialect.libraries.ms.base import ms


@ms.operator(differentiable=False)
def stop_gradient(input: Tensor) -> Tensor:
    """A copy through which no gradient flows."""
    return input
