"""The built-in operators that Python's operators on tensors stand for.

Gradient rules, `opdialect.trace` and `opdialect.grad` all read them from here.
"""

from typing import NamedTuple


class TensorOperator(NamedTuple):
    symbol: str
    method: str
    """The stem of its special methods: `add` for `__add__`, `__radd__` and `__iadd__`."""
    operator: str
    """Its name in `ms`."""
    ufunc: str
    """Its name in NumPy."""


ARITHMETIC = (
    TensorOperator("+", "add", "add", "add"),
    TensorOperator("-", "sub", "sub", "subtract"),
    TensorOperator("*", "mul", "mul", "multiply"),
    TensorOperator("/", "truediv", "div", "divide"),
    TensorOperator("**", "pow", "pow", "power"),
    TensorOperator("@", "matmul", "matmul_ext", "matmul"),
)
OPERATOR_OF_SYMBOL = {each.symbol: each.operator for each in ARITHMETIC}
