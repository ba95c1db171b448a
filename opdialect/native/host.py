"""What the build needs to know of a host. include/opdialect/host.h says what its C++ supplies."""

from collections.abc import Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from opdialect.diagnostics import error_at


class Host(Protocol):
    """Its `repr` is a key of the cache, so that must differ for each installation."""

    title: str
    """The framework and its version, for messages."""
    module: str
    """What Python imports and pip installs."""
    version: str
    """That of `module` on which a package will run. It may end in `.*`."""
    folder: Path
    """Its `src/` defines the extension module `_stubs`. Generated code sees its `include/`."""
    flags: Sequence[str]
    """For every file, the kernels too: the framework's ABI."""
    runtime_flags: Sequence[str]
    """Only for `src/`."""
    framework_includes: Sequence[Path]
    """Only for `src/`, so that nothing else waits for the framework's headers."""
    link_flags: Sequence[str]
    build_findings: str
    """Python that runs once `package` has imported, and leaves `findings` for the builder."""


def find_installed(title: str, module: str, supported: str, install: str) -> tuple[Path, str]:
    """The folder and the version of a framework, whose minor version must be `supported`."""
    spec = find_spec(module)
    try:
        version = metadata.version(module)
    except metadata.PackageNotFoundError:
        spec, version = None, ""
    if spec is None or spec.origin is None:
        raise error_at(None, f"{title} is not installed for this Python; run {install}")
    if version.split(".")[:2] != supported.split("."):
        raise error_at(None, f"{title} {version} is not supported, only {supported}; run {install}")
    return Path(spec.origin).parent, version
