"""What the build needs to know of a host. include/opdialect/host.h says what its C++ supplies."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class Host(Protocol):
    """Its `repr` is a key of the cache, so that must differ for each installation."""

    title: str
    """The framework and its version, for messages."""
    folder: Path
    """Its `src/` defines the extension module `_stubs`. Generated code sees its `include/`."""
    flags: Sequence[str]
    """For every file, the kernels too: the C++ standard and the framework's ABI."""
    framework_includes: Sequence[Path]
    """Only for `src/`, so that nothing else waits for the framework's headers."""
    link_flags: Sequence[str]
    build_findings: str
    """Python that runs once `package` has imported, and leaves `findings` for the builder."""
