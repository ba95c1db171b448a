"""The text of a size: names and integers, with `+ - * // %`, `min` and `max`."""

import ast
from collections.abc import Callable
from typing import Any, TypeVar

from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.errors import OperatorError
from opdialect.model.python_text import parse_expression

_T = TypeVar("_T")

LONGEST = 200
"""Inference forgets a formula with longer text, which keeps it linear in a deep program."""

_SYMBOLS: dict[Any, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}


def read_formula(
    text: str,
    named: Callable[[str], _T | int],
    combined: Callable[[str, _T | int, _T | int], _T | int],
) -> _T | int:
    """Evaluates it with the two functions, which may refuse it by raising `SyntaxError`."""

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name():
                return named(node.id)
            case ast.Constant(value=int(value)) if INT64_MIN <= value <= INT64_MAX:
                return int(value)
            case ast.UnaryOp(op=ast.USub()):
                return -evaluate(node.operand)
            case ast.BinOp() if type(node.op) in _SYMBOLS:
                return combined(_SYMBOLS[type(node.op)], evaluate(node.left), evaluate(node.right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right], keywords=[]):
                return combined(name, evaluate(left), evaluate(right))
        raise SyntaxError

    try:
        if len(text) > LONGEST:
            raise SyntaxError
        return evaluate(parse_expression(text.strip()))
    except (SyntaxError, ValueError):
        raise OperatorError(
            f"{text[:LONGEST]!r} is no size: write a name, or up to {LONGEST} characters of "
            "names, integers, + - * // %, min and max"
        ) from None
