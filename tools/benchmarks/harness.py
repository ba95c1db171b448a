"""Side-by-side measurement. An area is a module here with `measure(scratch) -> Iterator[Row]`."""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

Command: TypeAlias = Sequence[str | PathLike[str]]

# On Linux a child starts with its parent's peak memory, so a small process does the starting.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    seconds: float
    """Elapsed, or processor time when BENCHMARK_CLOCK is `cpu`, which suits a busy machine."""
    peak_bytes: int


@dataclass(frozen=True)
class Row:
    """Less is better. The targets: `speedup` is the least peer / ours, `limit` the most ours."""

    name: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    unit: str = "s"
    speedup: float | None = None
    limit: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours

    @property
    def met(self) -> bool | None:
        """None without a target."""
        verdicts = []
        if self.speedup is not None:
            verdicts.append(self.ratio is not None and self.ratio >= self.speedup)
        if self.limit is not None:
            verdicts.append(self.ours <= self.limit)
        return all(verdicts) if verdicts else None


def program(name: str) -> str:
    """The path of a command in this Python's environment, or else on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which(name, path=path) or name


def run_command(command: Command, repeats: int = 3, cwd: Path | None = None) -> Usage:
    """The best of `repeats` whole-process runs. Output is discarded; a failure is raised."""
    return min(_run_once(command, cwd) for _ in range(repeats))


def _run_once(command: Command, cwd: Path | None = None) -> Usage:
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(os.fspath, command)]
    with tempfile.TemporaryFile("w+") as errors:
        done = subprocess.run(launch, cwd=cwd, stdout=subprocess.PIPE, stderr=errors, text=True)
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(launch[4:])} failed:\n{errors.read(4000)}")
    elapsed, processor, peak = done.stdout.split()
    seconds = processor if os.environ.get("BENCHMARK_CLOCK") == "cpu" else elapsed
    return Usage(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def time_call(call: Callable[[], object], repeats: int = 5) -> float:
    """Seconds for one call, once warm. Short calls are timed in batches."""
    timer = timeit.Timer(call, setup="import gc; gc.enable()")
    timer.timeit(1)
    batch = max(1, int(0.02 / max(timer.timeit(1), 1e-7)))
    return min(timer.repeat(repeats, batch)) / batch


def compare_commands(
    name: str,
    ours: Command,
    peer: Command,
    peer_name: str,
    speedup: float | None = None,
    repeats: int = 3,
) -> Row:
    """Alternates the two, so that a change in the machine's load meets both."""
    runs = [(_run_once(ours).seconds, _run_once(peer).seconds) for _ in range(repeats)]
    our_best, peer_best = map(min, zip(*runs, strict=True))
    return Row(name, our_best, peer_best, peer_name, speedup=speedup)


def compare_calls(
    name: str,
    ours: Callable[[], object],
    peer: Callable[[], object],
    peer_name: str,
    speedup: float | None = None,
    repeats: int = 5,
) -> Row:
    return Row(name, time_call(ours, repeats), time_call(peer, repeats), peer_name, speedup=speedup)


def markdown(rows: Iterable[Row]) -> Iterable[str]:
    """The table's lines, each as soon as it is measured."""
    yield "| Measure | Ours | Peer | Peer / ours | Target | Met |"
    yield "|---|---|---|---|---|---|"
    for row in rows:
        targets = [f"at least {row.speedup:.3g}x"] if row.speedup is not None else []
        targets += [f"at most {_amount(row.limit, row.unit)}"] if row.limit is not None else []
        cells = (
            row.name,
            _amount(row.ours, row.unit),
            "" if row.peer is None else f"{_amount(row.peer, row.unit)} ({row.peer_name})",
            "" if row.ratio is None else f"{row.ratio:.2f}x",
            ", ".join(targets),
            {True: "yes", False: "**no**", None: ""}[row.met],
        )
        yield f"| {' | '.join(cells)} |"


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 0.1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits}{unit}" if unit == "x" else f"{digits} {unit}"
