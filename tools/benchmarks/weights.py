"""Reading distilgpt2 as IR text: with its weights in the text, beside it, and left out."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import Row, compare_commands, program, run_command

OURS = program("opdialect-opt")
MLIR = [os.environ.get("MLIR_OPT") or program("mlir-opt"), "--allow-unregistered-dialect"]
ELIDE = "--mlir-elide-elementsattrs-if-larger=16"

_EXPORT = """
import sys, torch
from tools.benchmarks.linalg import distilgpt2, exported

tokens = torch.zeros(2, 8, dtype=torch.int64)
torch.export.save(exported(distilgpt2(), tokens, (0, 1)), sys.argv[1])
"""
_READY = "import sys, opdialect; opdialect.Program(opdialect.read(sys.argv[1]))['main']"
_WITHOUT_WEIGHTS = """
import sys, opdialect
from xdsl.dialects.builtin import DenseResourceAttr

module = opdialect.read(sys.argv[1])
main = next(op for op in module.ops if op.name == "func.func")
for op in [*main.body.ops]:
    if isinstance(op.properties.get("value"), DenseResourceAttr):
        argument = main.body.block.insert_arg(op.result.type, len(main.args))
        op.result.replace_all_uses_with(argument)
        main.body.block.erase_op(op)
main.update_function_type()
opdialect.write(module, sys.argv[2])
"""


def measure(scratch: Path) -> Iterator[Row]:
    model = scratch / "distilgpt2.pt2"
    run_command([sys.executable, "-c", _EXPORT, model], repeats=1)
    yield from measure_model(model, scratch)


def measure_model(model: Path, scratch: Path) -> Iterator[Row]:
    external, bare, whole = (scratch / f"{name}.mlir" for name in ("external", "bare", "whole"))
    run_command([OURS, model, "--external-weights", "-o", external], repeats=1)
    run_command([sys.executable, "-c", _WITHOUT_WEIGHTS, external, bare], repeats=1)
    ours, peer = ([sys.executable, "-c", _READY, path] for path in (external, bare))
    name = "distilgpt2 with external weights, read and ready to run"
    yield compare_commands(name, ours, peer, "weights as arguments", speedup=1 / 1.5)
    added = run_command(ours, repeats=1).peak_bytes - run_command(peer, repeats=1).peak_bytes
    yield Row("The memory that its weights add by then", max(added, 0) / 1e6, unit="MB", limit=100)

    run_command([OURS, external, "--print-op-generic", "-o", whole], repeats=1)
    name = f"distilgpt2 as one file of {whole.stat().st_size / 1e6:.0f} MB, read"
    quiet = [ELIDE, "--mlir-elide-resource-strings-if-larger=16"]
    yield compare_commands(name, [OURS, whole, ELIDE], [*MLIR, whole, *quiet], "mlir-opt", 1)
