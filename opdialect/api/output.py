"""Writing what a target emitted, so that a failed or interrupted run leaves earlier files whole."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from opdialect.backends import Output
from opdialect.frontends.choice import is_source_in_folder
from opdialect.model.errors import UsageError
from opdialect.model.source_runs import LOADED_BY_SOURCES

Input: TypeAlias = str | PathLike[str] | int
"""A path, or the descriptor of standard input."""
Content: TypeAlias = str | bytes | Sequence[bytes | memoryview]
"""What a file holds. Weights come in pieces, which are never copied into one."""


def write_output(
    output: Output | Mapping[str, str | bytes],
    path: str | PathLike[str],
    inputs: Iterable[Input] = (),
) -> None:
    """Writes a file, or the files of a folder. One that would not change is not touched.

    Refuses to replace any of `inputs`, or a source in a folder among them, under whatever name.
    """
    if isinstance(output, str | bytes):
        write_files({Path(path): output}, inputs)
    else:
        files = {Path(path, name): content for name, content in output.items()}
        write_files(files, inputs, {Path(path), *(file.parent for file in files)})


def write_files(
    files: Mapping[Path, Content], inputs: Iterable[Input] = (), folders: Iterable[Path] = ()
) -> None:
    _protect(inputs, files)
    for folder in sorted(folders):
        folder.mkdir(parents=True, exist_ok=True)
    _replace({file: _pieces(content) for file, content in files.items()})


def indirect_inputs() -> Iterator[str]:
    """A model's files of weights are inputs too, and what a source in Python loads or imports."""
    yield from LOADED_BY_SOURCES
    for module in [*sys.modules.values()]:
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            yield file


def _protect(inputs: Iterable[Input], outputs: Iterable[Path]) -> None:
    # `build/../p.mlir` will be `p.mlir` once `build` has been made.
    existing = {found: file for file in outputs if (found := _identity(os.path.realpath(file)))}
    if not existing:
        return
    for given in inputs:
        for source in _files(given):
            try:
                identity = _identity(source)
            except OSError:
                continue  # What cannot be reached was not read.
            if identity in existing:
                name = "standard input" if isinstance(source, int) else f"the input '{source}'"
                raise UsageError(
                    f"writing '{existing[identity]}' would replace {name} with output of another "
                    "kind; give -o another path"
                )


def _identity(file: Input) -> tuple[int, int] | None:
    """The same for all links to a regular file. A loop of links raises `OSError`."""
    try:
        status = os.stat(file)
    except FileNotFoundError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _files(given: Input) -> Iterator[Input]:
    yield given
    if not isinstance(given, int):
        for folder, _, names in os.walk(given):
            yield from (os.path.join(folder, name) for name in names if is_source_in_folder(name))


def _pieces(content: Content) -> Sequence[bytes | memoryview]:
    if isinstance(content, str):
        return [content.encode()]
    return [content] if isinstance(content, bytes) else content


def _holds(file: Path, content: Sequence[bytes | memoryview]) -> bool:
    if not file.exists() or file.stat().st_size != sum(map(len, content)):
        return False
    with file.open("rb") as stream:
        return all(stream.read(len(piece)) == bytes(piece) for piece in content)


def _replace(files: dict[Path, Sequence[bytes | memoryview]]) -> None:
    """Nothing is renamed into place until every new file is complete."""
    staged: dict[Path, Path] = {}
    try:
        for file, content in files.items():
            if file.exists() and not file.is_file():
                # A pipe or a device. For a folder, this is the error.
                file.write_bytes(b"".join(content))
            elif not _holds(file, content):
                _stage(file, content, staged)
        for draft, destination in staged.items():
            draft.replace(destination)
    finally:
        for draft in staged:
            draft.unlink(missing_ok=True)


def _stage(file: Path, content: Sequence[bytes | memoryview], staged: dict[Path, Path]) -> None:
    destination = file.resolve()
    draft = destination.with_name(f".opdialect-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            staged[draft] = destination
            stream.writelines(content)
        if destination.exists():
            draft.chmod(stat.S_IMODE(destination.stat().st_mode))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
