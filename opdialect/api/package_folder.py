"""The folder that a build writes. A build replaces only what a build wrote."""

import keyword
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from opdialect.api.output import write_output
from opdialect.backends.cpp.syntax import NOTICE
from opdialect.backends.packages.project import PROJECT
from opdialect.diagnostics import error_at
from opdialect.model.errors import UsageError
from opdialect.native.toolchain import EXTENSION

_HOSTS = ("mindspore", "numpy", "torch")
_OF_ONE_HOST = ("functional.py", "_python.py", "definitions.mlir")
_NOTICE_LINES = 3


class PackageFolder:
    def __init__(self, output: str | PathLike[str]) -> None:
        """Refuses at once what it can, since a build takes a while."""
        self.path = Path(output).absolute()
        self.name = name = self.path.name
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"the output's last part names the package, so it cannot be '{name}'")
        if name in (*_HOSTS, "opdialect", *sys.stdlib_module_names):
            raise UsageError(f"a package called '{name}' would hide the module of that name")
        with suppress(FileNotFoundError):
            self.path.stat()  # A loop of links is an error here, and not after the build.
        marker = self.path / "__init__.py"
        if self.path.is_file() or (marker.exists() and not _starts_a_package(marker)):
            raise error_at(None, f"'{self.path}' is there already, and opdialect did not write it")

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for file in (self.path / name for name in names if name != PROJECT):
            if _is_foreign(file):
                raise error_at(None, f"'{file}' is there already, and opdialect did not write it")

    def write(self, files: Mapping[str, str], extension: Path, sources: Sequence[Path]) -> None:
        """Keeps a `pyproject.toml` that the user has taken over."""
        written: dict[str, str | bytes] = {**files, EXTENSION: extension.read_bytes()}
        if _is_foreign(self.path / PROJECT):
            del written[PROJECT]
        write_output(written, self.path, sources)
        for pattern in ("shapes/*.cc", "functors/*.cc", *_OF_ONE_HOST):
            for file in self.path.glob(pattern):
                if file.relative_to(self.path).as_posix() not in files and not _is_foreign(file):
                    file.unlink()


def _is_foreign(file: Path) -> bool:
    """A source may quote the notice further down, as one that holds generated text does."""
    if not file.exists():
        return False
    return not any(
        NOTICE.encode() in line for line in file.read_bytes().split(b"\n")[:_NOTICE_LINES]
    )


def _starts_a_package(file: Path) -> bool:
    return not _is_foreign(file) and file.read_bytes().startswith(b'"""Operators for ')
