"""The source of a Python function, with its locations."""

import ast
import dis
import inspect
from functools import lru_cache
from types import CodeType, FunctionType

from opdialect.diagnostics import Location, error_at
from opdialect.rules.compiler.snapshots import lines_of


def location_of_function(function: FunctionType) -> Location:
    return Location(function.__code__.co_filename, function.__code__.co_firstlineno)


def location_of_node(function: FunctionType, node: ast.AST) -> Location:
    line, column = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
    return Location(function.__code__.co_filename, line, column + 1)


def syntax_of(function: FunctionType) -> ast.FunctionDef:
    """The function's `def`, with the lines and columns that it has in its file."""
    code = function.__code__
    if code.co_name == "<lambda>":
        raise error_at(location_of_function(function), "a rule cannot use a lambda; use def")
    if code.co_flags & inspect.CO_GENERATOR:
        raise error_at(location_of_function(function), "a rule cannot use 'yield'; return a list")
    node = _parse(code.co_filename, code) or _typed_at_prompt(function)
    if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
        raise error_at(
            location_of_function(function),
            f"Python has not kept the source of '{code.co_name}'; define it in a file, in a "
            "notebook or IPython, or at the prompt of Python 3.13 or later",
        )
    return node


@lru_cache(maxsize=4096)
def _parse(file: str, code: CodeType) -> ast.stmt | None:
    return _definition_in(lines_of(file), code)


def _typed_at_prompt(function: FunctionType) -> ast.stmt | None:
    """Since 3.13, Python keeps such text with the function's code, and not under a file's name."""
    try:
        source, _ = inspect.findsource(function)
    except OSError:
        return None
    return _definition_in(source, function.__code__)


def _definition_in(source: list[str], code: CodeType) -> ast.stmt | None:
    lines = inspect.getblock(source[code.co_firstlineno - 1 :])
    if not lines:
        return None
    # An indented def parses as the body of an `if`, and blank lines keep the line numbers.
    lines_before = code.co_firstlineno - 1
    is_nested = lines[0][:1].isspace()
    padding = "\n" * (lines_before - 1) + "if 1:\n" if is_nested else "\n" * lines_before
    try:
        node = ast.parse(padding + "".join(lines)).body[0]
    except (SyntaxError, IndexError):
        return None
    return node.body[0] if isinstance(node, ast.If) else node


def is_declaration_only(function: FunctionType) -> bool:
    """Whether the body is just a docstring, `pass` or `...`. Such a function needs no source."""
    steps = dis.get_instructions(function)
    return all(step.opname == "RESUME" or step.argval is None for step in steps)
