"""MXNet: importing its registry, writing bindings and references, and calls against `mx.nd`.

What needs the library is measured where MXNET_PYTHON names an interpreter that has it.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import Row, program, run_command
from tools.mxnet_wheel import library_path

_ENGINES = {"threaded": "ThreadedEnginePerDevice", "naive": "NaiveEngine"}


def measure(scratch: Path) -> Iterator[Row]:
    opt, show = program("opdialect-opt"), [program("opdialect"), "show", "ms"]
    yield Row("opdialect show ms", run_command(show).seconds)
    yield Row("opdialect show ms conv2d_ext", run_command([*show, "conv2d_ext"]).seconds)
    yield Row("ms to Markdown, with rules", run_command([opt, "ms", "-t", "markdown"]).seconds)
    if "MXNET_PYTHON" not in os.environ:
        return
    library = library_path()
    for selection, count in (("public", "269 public"), ("all", "1,167")):
        for target in ("mlir", "python", "scala", "markdown"):
            command = [opt, "-f", f"mxnet{{operators={selection}}}", library, "-t", target]
            yield Row(f"MXNet's {count} operators to {target}", run_command(command, 2).seconds)
    run_command([opt, library, "-t", "python", "-o", scratch / "bindings.py"], 1)
    yield from _calls(scratch / "bindings.py")


def _calls(module: Path) -> Iterator[Row]:
    command = [os.environ["MXNET_PYTHON"], "-m", "tools.benchmarks.mxnet_calls", module]
    for label, engine in _ENGINES.items():
        environment = os.environ | {"MXNET_ENGINE_TYPE": engine}
        printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment)
        for name, (ours, peer) in json.loads(printed).items():
            yield Row(f"{name} on handles, {label} engine", ours, peer, "mx.nd", speedup=1.5)
