"""Operators that draw random numbers."""

from opdialect.api import require
from opdialect.libraries.aten.base import Value, overload


@overload("dropout", "feature_dropout", "alpha_dropout", view="input")
def dropout(input: Value, p: float, train: bool) -> Value:
    """The input as it is, outside training."""
    require(0 <= p <= 1, f"'p' must be between 0 and 1, got {p}")
    require(p == 0 or not train, "dropout in training is not supported; export in eval() mode")
    return input


@overload("dropout_", view="self")
def dropout_in_place(self: Value, p: float, train: bool) -> Value:
    """The tensor as it is, outside training."""
    return dropout(self, p, train)
