"""Writing what a target emitted, so that a failed or interrupted run leaves earlier files whole."""

import os
import stat
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from opdialect.backends import Output


def write_output(output: Output | Mapping[str, str | bytes], path: str | PathLike[str]) -> None:
    """Writes a file, or the files of a folder. One that would not change is not touched."""
    if isinstance(output, str | bytes):
        _replace({Path(path): _encoded(output)})
        return
    files = {Path(path, name): _encoded(content) for name, content in output.items()}
    for folder in sorted({Path(path), *(file.parent for file in files)}):
        folder.mkdir(parents=True, exist_ok=True)
    _replace(files)


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _replace(files: dict[Path, bytes]) -> None:
    """Nothing is renamed into place until every new file is complete."""
    staged: dict[Path, Path] = {}
    try:
        for file, content in files.items():
            if file.exists() and not file.is_file():
                file.write_bytes(content)  # A pipe or a device; for a folder, this is the error.
            elif not file.exists() or file.read_bytes() != content:
                _stage(file, content, staged)
        for draft, destination in staged.items():
            draft.replace(destination)
    finally:
        for draft in staged:
            draft.unlink(missing_ok=True)


def _stage(file: Path, content: bytes, staged: dict[Path, Path]) -> None:
    destination = file.resolve()
    draft = destination.with_name(f".opdialect-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            staged[draft] = destination
            stream.write(content)
        if destination.exists():
            draft.chmod(stat.S_IMODE(destination.stat().st_mode))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
