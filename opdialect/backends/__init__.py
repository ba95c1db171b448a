"""Emitters. They spell the IR and never ask which operator it is.

A target is a module with `emit(context, module) -> Output`. It raises `DiagnosticError` for IR
that it cannot serve, and writes nothing itself. With `missing_passes(module) -> str` it asks for
a pipeline to be run first.
"""

from typing import TypeAlias

Output: TypeAlias = str | bytes | dict[str, str]
"""One text, one binary file, or a folder of texts by relative path."""
