"""The installed PyTorch, read from its files. Importing it would take seconds."""

from collections.abc import Sequence
from pathlib import Path

from opdialect.native.host import find_installed

SUPPORTED = "2.13"
"""The host uses parts of PyTorch that change from one release to the next."""

_LIBRARIES = ("c10", "torch_cpu", "torch_python")


class PyTorch:
    """The `Host`."""

    folder = Path(__file__).parent
    module = "torch"
    flags: Sequence[str] = ()
    runtime_flags: Sequence[str] = ("-std=c++20", "-fopenmp", "-DNDEBUG")
    build_findings = "findings = {}"

    def __init__(self) -> None:
        install = f"pip install 'torch=={SUPPORTED}.*'"
        self.root, self.version = find_installed("PyTorch", self.module, SUPPORTED, install)
        self.title = f"PyTorch {self.version}"
        self.framework_includes: Sequence[Path] = [self.root / "include"]
        libraries = [f"-l{name}" for name in _LIBRARIES]
        self.link_flags: Sequence[str] = [f"-L{self.root / 'lib'}", *libraries, "-fopenmp"]

    def __repr__(self) -> str:
        return f"{self.title} in {self.root}"
