"""What Python's operators and NumPy's methods mean on a tensor, as calls of `ms` operators.

`opdialect.grad`, `opdialect.trace` and gradient rules all read this table. Each brings a `Caller`,
which runs an operator, traces it or compiles it. `model.subscripts` does the same for `x[...]`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Caller(Protocol):
    """The little that differs between the users of the table. Tensors are of the caller's kind."""

    def call(self, operator: str, *arguments: Any) -> Any:
        """Calls the `ms` operator of this name."""

    def is_list(self, value: Any) -> bool:
        """Tells a list of ints from one int."""
        ...

    def if_empty(self, items: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Chooses by a list whose length a gradient rule may learn only when it runs."""

    def reversed_axes(self, tensor: Any) -> Any:
        """The axes of `tensor`, from the last to the first."""

    def flipped(self, tensor: Any, axis: int) -> Any:
        """NumPy's view of `tensor` with one axis reversed. `ms` can only copy it so."""


class Operation(NamedTuple):
    """One of Python's operators."""

    symbol: str
    method: str
    """The stem of its special methods: `add` for `__add__`, `__radd__` and `__iadd__`."""
    ufunc: str
    """Its name in NumPy."""
    operator: str
    """Its name in `ms`."""
    attributes: tuple[Any, ...] = ()
    """What that operator takes after the operands."""
    takes_numbers: bool = True
    """False where a number must become a tensor first."""


ARITHMETIC = (
    Operation("+", "add", "add", "add"),
    Operation("-", "sub", "subtract", "sub"),
    Operation("*", "mul", "multiply", "mul"),
    Operation("/", "truediv", "divide", "div"),
    Operation("//", "floordiv", "floor_divide", "divmod", attributes=("floor",)),
    Operation("%", "mod", "remainder", "remainder_tensor_tensor", takes_numbers=False),
    Operation("**", "pow", "power", "pow"),
    Operation("@", "matmul", "matmul", "matmul_ext"),
    Operation("&", "and", "bitwise_and", "bitwise_and_tensor", takes_numbers=False),
    Operation("|", "or", "bitwise_or", "bitwise_or_tensor", takes_numbers=False),
    Operation("^", "xor", "bitwise_xor", "bitwise_xor_tensor", takes_numbers=False),
)
COMPARISONS = (
    Operation("==", "eq", "equal", "equal"),
    Operation("!=", "ne", "not_equal", "not_equal"),
    Operation("<", "lt", "less", "less"),
    Operation("<=", "le", "less_equal", "less_equal"),
    Operation(">", "gt", "greater", "greater"),
    Operation(">=", "ge", "greater_equal", "greater_equal"),
)
BINARY = {operation.symbol: operation for operation in ARITHMETIC + COMPARISONS}
UNARY = {
    operation.symbol: operation
    for operation in (
        Operation("-", "neg", "negative", "neg"),
        Operation("+", "pos", "positive", "clone"),
        Operation("~", "invert", "invert", "bitwise_not"),
        Operation("abs", "abs", "absolute", "abs"),
    )
}
UNARY_FUNCTIONS = tuple(
    Operation(name, name, name, name)
    for name in ("exp", "expm1", "log", "log1p", "sqrt", "square", "sin", "cos", "tanh")
)
BINARY_FUNCTIONS = tuple(Operation(name, name, name, name) for name in ("maximum", "minimum"))
"""NumPy's ufuncs that `ms` has under the same name. They have no symbol and no special method."""


def _listed(caller: Caller, values: tuple[Any, ...]) -> Any:
    """NumPy takes both `x.reshape(2, 3)` and `x.reshape((2, 3))`."""
    is_one_list = len(values) == 1 and caller.is_list(values[0])
    return values[0] if is_one_list else values


def reshape(caller: Caller, x: Any, *shape: Any) -> Any:
    return caller.call("reshape", x, _listed(caller, shape))


def transpose(caller: Caller, x: Any, *axes: Any) -> Any:
    if not axes or axes[0] is None:
        return caller.call("transpose", x, caller.reversed_axes(x))
    return caller.call("transpose", x, _listed(caller, axes))


def swapaxes(caller: Caller, x: Any, axis1: Any, axis2: Any) -> Any:
    return caller.call("transpose_ext", x, axis1, axis2)


def squeeze(caller: Caller, x: Any, axis: Any = None) -> Any:
    if axis is None:
        return caller.call("squeeze", x, ())
    axes = _listed(caller, (axis,))
    return caller.if_empty(axes, lambda: x, lambda: caller.call("squeeze", x, axes))


def ravel(caller: Caller, x: Any) -> Any:
    return caller.call("reshape", caller.call("contiguous", x), (-1,))


def flatten(caller: Caller, x: Any) -> Any:
    return caller.call("flatten_ext", x)


def copy(caller: Caller, x: Any) -> Any:
    return caller.call("clone", x)


def astype(caller: Caller, x: Any, dtype: Any) -> Any:
    return caller.call("cast", x, dtype)


def _reduce(caller: Caller, operator: str, x: Any, axis: Any, keepdims: Any, *more: Any) -> Any:
    """`more` is what the operator takes between the axes and `keepdims`."""
    if axis is None:
        return caller.call(operator, x, (), *more, keepdims)

    def over_no_axis() -> Any:
        # To `ms`, an empty list means every axis. So this reduces a new axis of one element.
        return caller.call(operator, caller.call("expand_dims", x, 0), (0,), *more, False)

    axes = _listed(caller, (axis,))
    return caller.if_empty(
        axes, over_no_axis, lambda: caller.call(operator, x, axes, *more, keepdims)
    )


def _reduction(operator: str) -> Callable[..., Any]:
    def method(caller: Caller, x: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return _reduce(caller, operator, x, axis, keepdims)

    return method


def _spread(operator: str) -> Callable[..., Any]:
    def method(
        caller: Caller, x: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False
    ) -> Any:
        return _reduce(caller, operator, x, axis, keepdims, ddof)

    return method


def _search(operator: str) -> Callable[..., Any]:
    def method(caller: Caller, x: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return caller.call(operator, x, axis, keepdims)

    return method


REARRANGEMENTS: dict[str, Callable[..., Any]] = {
    method.__name__: method
    for method in (reshape, transpose, swapaxes, squeeze, ravel, flatten, copy, astype)
}
TOTALS: dict[str, Callable[..., Any]] = {
    "sum": _reduction("sum_ext"),
    "mean": _reduction("mean_ext"),
    "var": _spread("var"),
    "std": _spread("std"),
}
"""The reductions that add elements up, which NumPy may do in another dtype than theirs."""
CHOICES: dict[str, Callable[..., Any]] = {
    "max": _reduction("reduce_max"),
    "min": _reduction("reduce_min"),
    "any": _reduction("reduce_any"),
    "all": _reduction("reduce_all"),
    "argmax": _search("argmax_ext"),
    "argmin": _search("argmin_ext"),
}
METHODS = REARRANGEMENTS | TOTALS | CHOICES
"""Each takes a `Caller`, the tensor, and then what NumPy's method takes. `x.T` is `transpose`."""
