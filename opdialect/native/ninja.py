"""Writes a build file for ninja, and runs it."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from opdialect.diagnostics import error_at
from opdialect.model.extras import needs_extra

Word = str | PathLike[str]


class Ninja:
    """Each step has its own command, so ninja repeats a step whose command has changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines = [
            "rule run\n  command = $command_line\n  description = $label",
            "rule compile\n  command = $command_line -MMD -MF $out.d\n  description = $label",
            "  depfile = $out.d\n  deps = gcc",
        ]

    def step(
        self,
        label: str,
        output: Word,
        inputs: Sequence[Word],
        command: Sequence[Word],
        rule: str = "run",
    ) -> None:
        self._lines += [
            f"build {_path(output)}: {rule} {' '.join(map(_path, inputs))}",
            f"  command_line = {_text(shlex.join(os.fspath(word) for word in command))}",
            f"  label = {_text(label)}",
        ]

    def compile(self, label: str, output: str, source: Word, compiler: Sequence[Word]) -> None:
        self.step(label, output, [source], [*compiler, "-c", source, "-o", output], "compile")

    def run(self, targets: Sequence[str], jobs: int, failure: str) -> None:
        """Progress and the compiler's messages go to standard error."""
        (self.folder / "build.ninja").write_bytes(os.fsencode("\n".join([*self._lines, ""])))
        command = [_executable(), f"-j{jobs}", *targets]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, text=True, errors="replace"
        ) as process:
            assert process.stdout
            for line in process.stdout:
                if line.startswith("FAILED: "):
                    next(process.stdout, None)  # The command, which only hides the error.
                elif not line.startswith("ninja: ") or line.startswith("ninja: error"):
                    sys.stderr.write(line)
        if process.returncode:
            raise error_at(None, failure)


def _executable() -> str:
    if found := shutil.which("ninja"):
        return found
    with needs_extra("build", "building a package"):
        import ninja  # pyright: ignore[reportMissingImports]
    return os.path.join(ninja.BIN_DIR, "ninja")


def _text(text: str) -> str:
    return text.replace("$", "$$")


def _path(path: Word) -> str:
    return _text(os.fspath(path)).replace(" ", "$ ").replace(":", "$:")
