"""The built-in `ms` library. A family has `X.py`, `X_bodies.py` and `X_kernels.py`.

Its rewrite patterns are in `X_patterns.py`, which only `--canonicalize` loads.
`base`, `rules`, `gradients` and `bodies` hold what definitions share, and `kernels` the rest.
Generated code imports the kernels, so this module imports nothing of the compiler.
"""

from importlib import import_module
from pathlib import Path
from typing import Literal

_FOLDERS = (
    *("pointwise", "reductions", "layout", "creation", "indexing", "layers", "images"),
    *("serving", "distributed"),
)
"""The most used come first, since the search for a kernel stops at the module that has it."""


def family_modules(part: Literal["definitions", "kernels", "patterns"]) -> list[str]:
    """The names of the modules that hold this part of the families."""
    return [
        f"{__name__}.{folder}.{file.stem}"
        for folder in _FOLDERS
        for file in sorted(Path(__file__).with_name(folder).glob("[!_]*.py"))
        if _part_in(file) == part
    ]


def _part_in(file: Path) -> str:
    suffix = file.stem.rpartition("_")[2]
    return suffix if suffix in ("kernels", "patterns") else "definitions"


def load_patterns() -> None:
    for module in family_modules("patterns"):
        import_module(module)
