"""What a traced function holds in place of arrays, and of numbers that only a run will tell."""

from collections.abc import Callable
from math import prod
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from xdsl.ir import SSAValue

from opdialect.core.built_in import built_in_library
from opdialect.core.errors import OperatorError
from opdialect.core.spec import TensorSpec
from opdialect.core.tensor_operators import OPERATOR_OF_SYMBOL
from opdialect.core.vocabulary import Tensor
from opdialect.runtime.dtypes import numpy_dtype
from opdialect.schema.partial_values import spec_of_tensor
from opdialect.shapes import arithmetic, sizes
from opdialect.shapes.partial import Opaque, Unsized


class TraceError(OperatorError, TypeError):
    """The function needs a value that is not known while it is traced."""


_Method = Callable[..., Any]


def _library_operator(name: str) -> _Method:
    def method(*operands: Any) -> "TracedTensor":
        return built_in_library()[name](*operands)

    return method


def _tensor_arithmetic(symbol: str) -> tuple[_Method, _Method, _Method]:
    """The special method of `symbol`, its reflection, and its form in place."""
    method = _library_operator(OPERATOR_OF_SYMBOL[symbol])

    def update(self: "TracedTensor", other: Any) -> "TracedTensor":
        result = method(self, other)
        is_known = result.spec.dtype and self.spec.dtype
        if is_known and not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TraceError(f"'{symbol}=' cannot write {result.dtype} into {self!r}")
        # Where nothing else could see a write, the program stays free of it.
        if result.value.type == self.value.type and not self.memory.is_shared:
            self.value, self.known = result.value, result.known
        else:
            _library_operator("inplace_copy")(self, result)
        return self

    return method, lambda self, other: method(other, self), update


class Memory:
    """The traced tensors that are views of one another, for as long as the function holds them."""

    def __init__(self, is_the_callers: bool = False) -> None:
        self.is_the_callers = is_the_callers
        self.holders: WeakValueDictionary[int, TracedTensor] = WeakValueDictionary()

    @property
    def is_shared(self) -> bool:
        return self.is_the_callers or len(self.holders) > 1


class TracedTensor:
    # Makes `array + traced` come here rather than loop over the array.
    __array_ufunc__ = None

    def __init__(self, value: SSAValue, known: Tensor, memory: Memory) -> None:
        self.value = value
        self.known = known
        self.memory = memory
        memory.holders[id(self)] = self

    @property
    def spec(self) -> TensorSpec:
        return spec_of_tensor(self.known)

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int for each size that is known, and a `TracedNumber` for each of the others."""
        shape: Any = self.known.shape
        if isinstance(shape, Unsized):
            raise TraceError(f"{self!r} has an unknown rank, so it has no shape to read")
        return tuple(
            size if isinstance(size, int) else TracedNumber("size", (self, axis), size)
            for axis, size in enumerate(shape)
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        if self.spec.dtype is None:
            raise TraceError(f"{self!r} has an unknown dtype; give its operator a shape rule")
        return numpy_dtype(self.spec.dtype)

    __add__, __radd__, __iadd__ = _tensor_arithmetic("+")
    __sub__, __rsub__, __isub__ = _tensor_arithmetic("-")
    __mul__, __rmul__, __imul__ = _tensor_arithmetic("*")
    __truediv__, __rtruediv__, __itruediv__ = _tensor_arithmetic("/")
    __pow__, __rpow__, __ipow__ = _tensor_arithmetic("**")
    __matmul__, __rmatmul__, __imatmul__ = _tensor_arithmetic("@")
    __neg__, __abs__ = _library_operator("neg"), _library_operator("abs")
    __lt__, __le__ = _library_operator("less"), _library_operator("less_equal")
    __gt__, __ge__ = _library_operator("greater"), _library_operator("greater_equal")
    __eq__, __ne__ = _library_operator("equal"), _library_operator("not_equal")
    __hash__ = object.__hash__

    def _no_contents(self, *_: Any, **__: Any) -> NoReturn:
        raise TraceError(f"{self!r} has no contents while it is traced; use operators on it")

    __bool__ = __float__ = __int__ = __array__ = __iter__ = __getitem__ = _no_contents

    def __repr__(self) -> str:
        return f"<traced {self.value.type}>"


def _arithmetic(symbol: str, reflected: bool = False) -> Callable[["TracedNumber", Any], Any]:
    def method(self: "TracedNumber", other: Any) -> Any:
        other = other.item() if isinstance(other, np.generic) else other
        if not isinstance(other, TracedNumber | int | float):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        left, right = map(known_of, operands)
        if symbol != "/" and all(isinstance(each, int | sizes.Size) for each in (left, right)):
            known = sizes.apply(symbol, left, right)
            return known if isinstance(known, int) else TracedNumber(symbol, operands, known)
        return NotImplemented if symbol in ("//", "%") else TracedNumber(symbol, operands, Opaque())

    return method


def _comparison(symbol: str) -> _Method:
    def method(self: "TracedNumber", other: Any) -> bool:
        if not isinstance(other, TracedNumber | int | float):
            return NotImplemented
        if isinstance(self.known, sizes.Size) and isinstance(known_of(other), int | sizes.Size):
            low, high = sizes.bounds(self.known - known_of(other))
            differences = (low, high, 0) if low <= 0 <= high else (low, high)
            verdicts = {arithmetic.FUNCTIONS[symbol](each, 0) for each in differences}
            if len(verdicts) == 1:
                return verdicts.pop()
        raise TraceError(f"whether {self!r} {symbol} {other!r} is not known while tracing")

    return method


class TracedNumber:
    """A formula over sizes and scalar values. It enters the program where an operator takes it."""

    __array_ufunc__ = None

    def __init__(self, function: str, operands: tuple[Any, ...], known: Any) -> None:
        """`function` is "size" of a tensor and an axis, "value" of an SSA value, or an operator."""
        self.function = function
        self.operands = operands
        self.known = known

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", True)
    __floordiv__, __rfloordiv__ = _arithmetic("//"), _arithmetic("//", True)
    __mod__, __rmod__ = _arithmetic("%"), _arithmetic("%", True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return -1 * self

    def __bool__(self) -> bool:
        return self != 0

    def _no_value(self) -> NoReturn:
        raise TraceError(f"{self!r} has no value while it is traced; pass it to an operator")

    __index__ = __int__ = __float__ = _no_value

    def __repr__(self) -> str:
        return f"<traced number {self.known!r}>"


def known_of(value: Any) -> Any:
    return value.known if isinstance(value, TracedNumber) else value
