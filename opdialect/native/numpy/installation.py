"""The installed NumPy."""

from collections.abc import Sequence
from pathlib import Path

import numpy


class NumPy:
    """The `Host`. What is built against one release of NumPy runs on all of its major version."""

    folder = Path(__file__).parent
    module = "numpy"
    flags: Sequence[str] = ()
    runtime_flags: Sequence[str] = ("-pthread",)
    link_flags: Sequence[str] = ("-pthread",)
    build_findings = "findings = {}"

    def __init__(self) -> None:
        self.title = f"NumPy {numpy.__version__}"
        self.version = f"{numpy.__version__.partition('.')[0]}.*"
        self.framework_includes: Sequence[Path] = [Path(numpy.get_include())]

    def __repr__(self) -> str:
        return f"{self.title} in {self.framework_includes[0]}"
