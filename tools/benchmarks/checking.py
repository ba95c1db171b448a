"""`opdialect check` and `opdialect diff`, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import Row, program, run_command

LIBRARY_SECONDS = 180


def measure(scratch: Path) -> Iterator[Row]:
    command = program("opdialect")
    for name in ("relu", "convolution_grad"):
        yield Row(
            f"check one operator, {name}",
            run_command([command, "check", "ms", "--only", name]).seconds,
        )
    whole = run_command([command, "check", "ms"], repeats=1)
    yield Row("check the whole library", whole.seconds, limit=LIBRARY_SECONDS)
    yield Row("diff the library with itself", run_command([command, "diff", "ms", "ms"]).seconds)
