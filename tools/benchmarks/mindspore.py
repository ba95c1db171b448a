"""Calls of built packages beside MindSpore's own, and the time to write and to build them."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from shutil import copytree

from tools.benchmarks.definitions import flat_definitions, generator_command
from tools.benchmarks.harness import Row, compare_commands, program, run_command

_EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "mindspore"
_CALLS = Path(__file__).with_name("mindspore_peer") / "calls.py"


def measure(scratch: Path) -> Iterator[Row]:
    python = Path(os.environ["MINDSPORE_PYTHON"])
    reference = scratch / "reference"
    for folder in ("ops-2.5.0", "api-2.5.0"):
        copytree(Path(os.environ["OPDIALECT_REFERENCE"], "mindspore", folder), reference / folder)

    flat = flat_definitions(scratch)
    write = [program("opdialect-opt"), flat, "-t", "mindspore", "-o", scratch / "sources"]
    name = "675 definitions, YAML to MindSpore's sources"
    yield compare_commands(name, write, generator_command(flat, scratch), "gen_custom_ops", 1.3, 5)

    build = [python.with_name("opdialect"), "build"]
    gates = [*build, _EXAMPLE / "rules.py", "--kernels", _EXAMPLE / "kernels.cc", "-o"]
    run_command([*gates, scratch / "warm"], repeats=1)
    for name, command in (
        ("one new operator", [*gates, scratch / "gates"]),
        ("408 stubs", [*build, reference, "-o", scratch / "stubs"]),
    ):
        start = time.perf_counter()
        run_command(command, repeats=1)
        yield Row(f"Build {name}, with the runtime cached", time.perf_counter() - start)
        yield Row(f"Build {name} again, unchanged", run_command(command).seconds, limit=2)

    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])
    for mode in ("queued", "blocking"):
        command = [python, _CALLS, mode]
        lines = subprocess.check_output(command, cwd=scratch, env=os.environ | {"PATH": path})
        yield from (Row(**json.loads(line)) for line in lines.splitlines() if line[:1] == b"{")
