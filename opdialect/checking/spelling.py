"""Calls as Python that can be pasted after `import numpy as np, opdialect`."""

from typing import Any

import numpy as np
from numpy import ndarray

from opdialect.checking.calls import Call
from opdialect.checking.uniform import origin_of
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import FLOATS
from opdialect.model.python_text import (
    python_identifiers,
    python_literal,
    python_tuple,
)
from opdialect.model.spec import TensorSpec

_LONGEST_LITERAL = 8
"""An array with more elements is written as the expression that made it, if one did."""


class Expression(str):
    """Stands in a call for a piece of Python, which is written without quotes."""

    __repr__ = str.__str__


def arguments_text(definition: Definition, call: Call, template: str = "{}") -> str:
    """Leading tensors go by position, the rest by name, and defaults are left out."""
    keywords = python_identifiers(argument.name for argument in definition.arguments)
    parts: list[str] = []
    is_positional = True
    for argument, keyword, value in zip(definition.arguments, keywords, call, strict=True):
        is_omitted = is_default(argument, value)
        is_positional = is_positional and argument.is_operand and not is_omitted
        if not is_omitted:
            parts.append(f"{keyword}=" * (not is_positional) + value_text(value, template))
    return ", ".join(parts)


def is_default(argument: Argument, value: Any) -> bool:
    return type(value) is type(argument.default) and repr(value) == repr(argument.default)


def value_text(value: Any, template: str = "{}") -> str:
    """`template` goes around each array of rank 1 or more."""
    if type(value) is tuple:
        return python_tuple([value_text(member, template) for member in value])
    if type(value) is TensorSpec:
        return f"opdialect.{value!r}"
    if not hasattr(value, "dtype"):
        return python_literal(value)
    text = _array_text(value)
    return template.format(text) if value.ndim else text


def _array_text(array: ndarray) -> str:
    is_bfloat16 = array.dtype.name == "bfloat16"
    # NumPy knows that name only once ml_dtypes is imported.
    dtype = "__import__('ml_dtypes').bfloat16" if is_bfloat16 else repr(array.dtype.name)
    if not any(array.tobytes()):
        return f"np.zeros({array.shape}, {dtype})"
    if array.size > _LONGEST_LITERAL and (origin := origin_of(array)):
        (low, high), seed = origin
        if low == high:
            return f"np.full({array.shape}, {python_literal(low)}, {dtype})"
        method = "uniform" if array.dtype.name in FLOATS else "integers"
        drawn = f"np.random.default_rng({seed}).{method}({low}, {high}, {array.shape})"
        return f"{drawn}.astype({dtype})"
    return f"np.array({_elements_text(array.astype('float32') if is_bfloat16 else array)}, {dtype})"


def _elements_text(elements: Any) -> str:
    if elements.ndim:
        return f"[{', '.join(map(_elements_text, elements))}]"
    if elements.dtype.kind == "c":
        return f"complex({_elements_text(elements.real)}, {_elements_text(elements.imag)})"
    if elements.dtype.kind != "f":
        return str(elements.item())
    # The fewest digits that read back the same in the array's dtype.
    digits = np.format_float_scientific(elements[()], unique=True)
    return repr(float(digits)).replace("nan", "np.nan").replace("inf", "np.inf")


def type_text(value: Any) -> str:
    """Such as `float32[2, ?]`, for an array, a spec, a rule's tensor or a list of them."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(type_text, value))}]"
    if not hasattr(value, "shape"):
        return repr(value)
    sizes = ["*"] if value.shape is None else ["?" if n is None else str(n) for n in value.shape]
    return f"{value.dtype}[{', '.join(sizes)}]"
