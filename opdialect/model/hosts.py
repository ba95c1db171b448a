"""What only one host needs to know of an operator or an argument."""

from dataclasses import dataclass

TARGETS = ("mxnet",)
"""The hosts whose own operators a stub can dispatch to."""


@dataclass(frozen=True)
class MindSporeOperator:
    """Which Python names MindSpore makes for it."""

    has_class: bool = True
    function_name: str = ""
    """By default the operator's name."""
    has_function: bool = True


@dataclass(frozen=True)
class MindSporeArgument:
    prim_init: bool = False
    """Whether the primitive takes it when it is constructed, and not when it is called."""


@dataclass(frozen=True)
class MXNetOperator:
    count: str | None = None
    """The parameter in which MXNet wants the number of input tensors. Bindings fill it in."""
