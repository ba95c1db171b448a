"""The built-in `ms` library. A family's definitions are in `X.py`, its kernels in `X_kernels.py`.

`base`, `rules` and `gradients` hold what definitions share, and `kernels` what kernels share.
Generated code imports the kernels, so this module imports nothing of the compiler.
"""

from pathlib import Path

_FOLDERS = ("pointwise", "reductions", "layout", "creation", "indexing", "layers", "images")
"""The most used come first, since the search for a kernel stops at the module that has it."""


def family_modules(kernels: bool) -> list[str]:
    """The names of the modules that hold kernels, or of all the others."""
    return [
        f"{__name__}.{folder}.{file.stem}"
        for folder in _FOLDERS
        for file in sorted(Path(__file__).with_name(folder).glob("[!_]*.py"))
        if file.stem.endswith("_kernels") == kernels
    ]
