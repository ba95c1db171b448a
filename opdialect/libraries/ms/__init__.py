"""The built-in `ms` library. A family's definitions are in `X.py`, its kernels in `X_kernels.py`.

Generated code imports the kernels, so this module imports nothing of the compiler.
"""

from pathlib import Path


def family_modules(kernels: bool) -> list[str]:
    """The names of the modules that hold kernels, or of all the others."""
    files = sorted(Path(__file__).parent.glob("*/[!_]*.py"))
    return [
        f"{__name__}.{file.parent.name}.{file.stem}"
        for file in files
        if file.parent.name != "kernels" and file.stem.endswith("_kernels") == kernels
    ]
