"""Programs of `torch.export`: inference against PyTorch's fake tensors, and reading a file."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.fx.passes.fake_tensor_prop import FakeTensorProp

import opdialect
from tests.peers.torch.architectures import exported
from tools.benchmarks.harness import Row, compare_commands, time_call

_MODELS = ("gpt2", "llama", "resnet50", "t5", "whisper")


def measure(scratch: Path) -> Iterator[Row]:
    for name in _MODELS:
        _, program, _ = exported(name)
        torch.export.save(program, path := scratch / f"{name}.pt2")
        nodes = sum(node.op == "call_function" for node in program.graph.nodes)
        yield Row(
            f"Infer {name}'s named sizes, for each of {nodes} nodes",
            _inference_seconds(path) / nodes,
            _propagation_seconds(program) / nodes,
            "warm `FakeTensorProp`",
            speedup=10,
        )
    path = scratch / "resnet50.pt2"
    yield compare_commands(
        "Read resnet50.pt2, whole process",
        [sys.executable, "-c", "import sys, opdialect; opdialect.read(sys.argv[1])", path],
        [sys.executable, "-c", "import sys, torch; torch.export.load(sys.argv[1])", path],
        "`torch.export.load`",
        speedup=2,
    )


def _inference_seconds(path: Path) -> float:
    """With the rules compiled, but each time on other names, so that no result is remembered."""
    (main,) = opdialect.read(path).ops
    count = len({size for each in main.args for size in opdialect.TensorSpec.of(each).bounds})
    times = []
    for turn in range(6):
        names = ",".join(f"n{turn}_{at}" for at in range(count))
        module = opdialect.read(path, types="inputs", sizes=names)
        start = time.perf_counter()
        opdialect.run_passes(module, "infer-shapes")
        times.append(time.perf_counter() - start)
    return min(times)


def _propagation_seconds(program: ExportedProgram) -> float:
    inputs = [node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"]
    propagation = FakeTensorProp(program.graph_module, detect_fake_mode(inputs))
    return time_call(lambda: propagation.propagate_dont_convert_inputs(*inputs), repeats=3)
