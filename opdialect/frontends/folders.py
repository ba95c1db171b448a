"""The files of a source that may be one file or a folder tree."""

import os
from collections.abc import Iterator

from opdialect.diagnostics import Report, error_at
from opdialect.frontends import Source


def files_of(source: Source, suffixes: tuple[str, ...], report: Report) -> list[Source]:
    """The source itself, or the visible files under it that have a suffix, in a stable order."""
    if source.text is not None or not os.path.isdir(source.path):
        return [source]
    files = [Source(path) for path in _walk(source.path, report) if path.lower().endswith(suffixes)]
    if not files:
        raise error_at(None, f"'{source.path}' holds no {suffixes[0]} file")
    return files


def _walk(root: str, report: Report) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        report.error(None, f"cannot read '{error.filename}': {error.strerror}")

    for folder, subfolders, names in os.walk(root, onerror=unreadable):
        subfolders[:] = _visible(subfolders)
        for name in _visible(names):
            yield os.path.join(folder, name)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
