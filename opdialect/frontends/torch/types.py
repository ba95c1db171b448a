"""The types that a program stores. Their sizes are SymPy expressions, as `srepr` prints them."""

import ast
import keyword
from collections.abc import Mapping
from functools import reduce

from opdialect.frontends.torch.records import (
    STRIDED,
    Record,
    checked,
    damaged,
    dtype_numbered,
    field,
    variant,
)
from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError
from opdialect.model.limits import PT2_EXPRESSION_CHARACTERS, PT2_NESTING, PT2_NUMBER_BITS
from opdialect.model.python_text import parse_expression
from opdialect.model.size_bounds import Bound, NamedBounds, names_of, tightest
from opdialect.model.sizes import parse_size, text_of
from opdialect.model.spec import TensorSpec

_FORMS = {
    "Add": "({} + {})",
    "Mul": "({} * {})",
    **dict.fromkeys(("FloorDiv", "CleanDiv"), "({} // {})"),
    **dict.fromkeys(("Mod", "PythonMod"), "({} % {})"),
    "Max": "max({}, {})",
    "Min": "min({}, {})",
}
_LARGEST_POWER = 8


class _NoFormula(Exception):
    """The expression uses more than our sizes have, such as floats."""


def parsed(text: str) -> ast.expr:
    if len(text) > PT2_EXPRESSION_CHARACTERS:
        raise OperatorError(f"an expression has more than {PT2_EXPRESSION_CHARACTERS:,} characters")
    try:
        expression = parse_expression(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise damaged(f"{text[:80]!r} is no expression") from None
    constants = (node.value for node in ast.walk(expression) if isinstance(node, ast.Constant))
    if any(isinstance(each, int) and each.bit_length() > PT2_NUMBER_BITS for each in constants):
        raise OperatorError(f"an expression has a number of more than {PT2_NUMBER_BITS} bits")
    return expression


def is_size_name(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or name in ("min", "max")
    return name.isascii() and name.isidentifier() and not is_taken


class Types:
    """PyTorch calls the inputs' sizes `s0`, `s1`, ..., and those that depend on data `u0`, ..."""

    def __init__(
        self, ranges: Record, names: Mapping[str, str] = {}, bounds: NamedBounds = ()
    ) -> None:
        """`names` puts names or formulas in the place of symbols, and `bounds` narrows those."""
        self._names = names
        self._sizes: dict[str, int | str | None] = {}
        self._may_be_negative: set[str] = set()
        found = [*bounds]
        for symbol, limits in ranges.items():
            low = field(checked(limits, dict, symbol), "min_val", int, -1)
            high = field(limits, "max_val", int, INT64_MAX)
            if limits.get("min_val") is not None and low > high:
                raise damaged(f"the range of '{symbol}' is empty: {low} to {high}")
            name, is_bounded = names.get(symbol, symbol), high < INT64_MAX - 1
            if low < 0:
                self._may_be_negative.add(name)
            # `Dim.DYNAMIC` and `Dim.AUTO` start at 2, and PyTorch runs them on a size of 1 too.
            if low == 2 and not is_bounded:
                low = 1
            found.append(Bound(name, max(low, 0), high if is_bounded else None))
        self._bounds = {name: (low, high) for name, low, high in tightest(found)}

    def spec(self, meta: Record) -> TensorSpec:
        if field(meta, "layout", int) != STRIDED:
            raise OperatorError("sparse tensors are not supported")
        shape = [*map(self.size, field(meta, "sizes", list))]
        bounds = {name: self._bounds[name] for name in names_of(shape) if name in self._bounds}
        return TensorSpec(shape, dtype_numbered(meta.get("dtype")), bounds)

    def size(self, stored: Record) -> int | str | None:
        """None where no formula of ours says it."""
        kind, value = variant(stored, "size")
        if kind == "as_int":
            return checked(value, int, "size")
        text = field(value, "expr_str", str)
        if text not in self._sizes:
            self._sizes[text] = self._size(parsed(text))
        return self._sizes[text]

    def _size(self, expression: ast.expr) -> int | str | None:
        try:
            size = parse_size(self._formula(expression, 0).replace(" ", ""))
        except (_NoFormula, OperatorError):
            return None
        if isinstance(size, int):
            return size
        text = text_of(size)
        return (
            text
            if is_size_name(text) or self._may_be_negative.isdisjoint(names_of([text]))
            else None
        )

    def _formula(self, node: ast.expr, depth: int) -> str:
        if depth > PT2_NESTING or not isinstance(node, ast.Call):
            raise _NoFormula
        match getattr(node.func, "id", None), node.args:
            case "Symbol", [ast.Constant(value=str(name))] if is_size_name(name):
                return f"({self._names.get(name, name)})"
            case "Integer", [ast.Constant(value=int(value))]:
                return str(value)
            case "Integer", [ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value)))]:
                return f"(-{value})"
            case "Pow", [base, ast.Call(args=[ast.Constant(value=int(power))])] if (
                0 < power <= _LARGEST_POWER
            ):
                return _short(f"({'*'.join([self._formula(base, depth + 1)] * power)})")
            case str(function), [_, _, *_] if function in _FORMS:
                operands = [self._formula(each, depth + 1) for each in node.args]
                return reduce(lambda *pair: _short(_FORMS[function].format(*pair)), operands)
        raise _NoFormula


def _short(formula: str) -> str:
    if len(formula) > PT2_EXPRESSION_CHARACTERS:
        raise _NoFormula
    return formula


def example_of(stored: Record) -> int | None:
    """What a stored size or stride was for the inputs that the program was exported with."""
    kind, value = variant(stored, "size")
    if kind == "as_int":
        return checked(value, int, "size")
    hint = checked(value, dict, "size").get("hint")
    return None if hint is None else field(hint, "as_int", int)
