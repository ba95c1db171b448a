"""GraphEngine: importing its schemas, and lowering and exporting long programs.

The import is measured where GE_HEADERS names GE's headers; see tools/ge_reference.py.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import Row, program, run_command

_TYPE = "tensor<8x8xf32>"
_STEPS = (
    ("matmul_ext", 2, ""),
    ("add_ext", 2, "{alpha = 2}"),
    ("relu", 1, ""),
    ("transpose", 1, "{input_perm = array<i64: 1, 0>}"),
    ("softmax", 1, ""),
)


def chain(length: int) -> str:
    lines = [f"func.func @main(%w: {_TYPE}, %v0: {_TYPE}) -> {_TYPE} {{"]
    for at in range(length):
        name, count, attributes = _STEPS[at % len(_STEPS)]
        operands, types = ", ".join([f"%v{at}", "%w"][:count]), ", ".join([_TYPE] * count)
        lines.append(f'  %v{at + 1} = "ms.{name}"({operands}) {attributes} : ({types}) -> {_TYPE}')
    return "\n".join([*lines, f"  return %v{length} : {_TYPE}", "}\n"])


def measure(scratch: Path) -> Iterator[Row]:
    opt = program("opdialect-opt")
    if folders := os.environ.get("GE_HEADERS"):
        usage = run_command([opt, "-f", "ge", folders.split(os.pathsep)[0]])
        yield Row("GE's 1,600 schemas, headers to IR text", usage.seconds, limit=3)

    seconds = {}
    for length in (1, 10_000, 100_000):
        (source := scratch / f"{length}.mlir").write_text(chain(length))
        usage = run_command([opt, source, "--lower-ge", "-t", "air", "-o", scratch / "a.air"], 2)
        seconds[length] = usage.seconds
        if length > 1:
            yield Row(f"{length:,} operations read, lowered and written as .air", usage.seconds)
    yield Row("100,000 operations to .air, peak memory", usage.peak_bytes / 1e6, unit="MB")
    growth = (seconds[100_000] - seconds[1]) / (seconds[10_000] - seconds[1]) / 10
    yield Row("Time for each operation, 100,000 over 10,000", growth, unit="x", limit=1.3)
