"""The text of a size: names and integers, with `+ - * // %`, `min` and `max`."""

import ast
import re
import unicodedata
from collections.abc import Callable
from typing import Any, TypeVar

from opdialect.model.dtypes import INT64_MAX
from opdialect.model.errors import OperatorError
from opdialect.model.python_text import parse_expression

_T = TypeVar("_T")

LONGEST = 200
"""Inference forgets a formula with longer text, which keeps it linear in a deep program."""

_TOKENS = re.compile(r"(?:(?!\d)\w++|[0-9]++(?!\w)|[-+*/%(),\s])*+")
"""Python also reads comments and numbers such as `0x10`, in which others would find names."""
_LONG_NUMBER = re.compile(r"\b[0-9]{19,}")

_SYMBOLS: dict[Any, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}


def is_readable(text: str) -> bool:
    """Whether a formula is within the limits on its length and its numbers."""
    if len(text) > LONGEST:
        return False
    return all(int(digits) <= INT64_MAX for digits in _LONG_NUMBER.findall(text))


def read_formula(
    text: str,
    named: Callable[[str], _T | int],
    combined: Callable[[str, _T | int, _T | int], _T | int],
) -> _T | int:
    """Evaluates it with the two functions, which may refuse it by raising `OperatorError`."""

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name():
                return named(node.id)
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                return value
            case ast.UnaryOp(op=ast.USub()):
                return -evaluate(node.operand)
            case ast.BinOp() if type(node.op) in _SYMBOLS:
                return combined(_SYMBOLS[type(node.op)], evaluate(node.left), evaluate(node.right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right], keywords=[]):
                return combined(name, evaluate(left), evaluate(right))
        raise SyntaxError

    try:
        if not (is_readable(text) and _TOKENS.fullmatch(text)):
            raise SyntaxError
        if (normal := unicodedata.normalize("NFKC", text)) != text:
            # Python would read it so, and the name would then not be the one in other sizes.
            raise OperatorError(f"spell it {normal!a}")
        return evaluate(parse_expression(text.strip()))
    except SyntaxError:
        problem = (
            f"write a name, or up to {LONGEST} characters of names, integers, "
            "+ - * // %, min and max"
        )
    except OperatorError as error:
        problem = str(error)
    raise OperatorError(f"{text[:LONGEST]!r} is no size: {problem}")
