"""Programs of `torch.export`: inference against PyTorch's fake tensors, and reading a file."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.fx.passes.fake_tensor_prop import FakeTensorProp

import opdialect
from tests.peers.torch.architectures import exported
from tools.benchmarks.harness import Row, compare_commands

_MODELS = ("gpt2", "llama", "resnet50", "t5", "whisper")
_TURNS = 5


def measure(scratch: Path) -> Iterator[Row]:
    for name in _MODELS:
        _, program, _ = exported(name)
        torch.export.save(program, path := scratch / f"{name}.pt2")
        nodes = sum(node.op == "call_function" for node in program.graph.nodes)
        turns = [
            (_inference(path, "same"), _inference(path, f"new{turn}"), _propagation(program))
            for turn in range(_TURNS)
        ]
        warm, renamed, peer = (min(times) / nodes for times in zip(*turns, strict=True))
        title, peer_name = f"Infer {name} for each of its {nodes} nodes", "warm `FakeTensorProp`"
        yield Row(f"{title}, warm", warm, peer, peer_name, speedup=10)
        yield Row(f"{title}, on names never seen before", renamed, peer, peer_name)
    path = scratch / "resnet50.pt2"
    yield compare_commands(
        "Read a narrow ResNet-50 from `.pt2`, whole process",
        [sys.executable, "-c", "import sys, opdialect; opdialect.read(sys.argv[1])", path],
        [sys.executable, "-c", "import sys, torch; torch.export.load(sys.argv[1])", path],
        "`torch.export.load`",
        speedup=2,
    )


def _seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def _inference(path: Path, prefix: str) -> float:
    """Of a module without stored shapes, whose sizes have names that start with `prefix`."""
    (main,) = opdialect.read(path).ops
    count = len({size for each in main.args for size in opdialect.TensorSpec.of(each).bounds})
    names = ",".join(f"{prefix}_{at}" for at in range(count))
    module = opdialect.read(path, types="inputs", sizes=names)
    return _seconds(lambda: opdialect.run_passes(module, "infer-shapes"))


def _propagation(program: ExportedProgram) -> float:
    """On the fake tensors of the export itself, with their symbols and all of PyTorch's caches."""
    inputs = [node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"]
    propagation = FakeTensorProp(program.graph_module, detect_fake_mode(inputs))
    return _seconds(lambda: propagation.propagate_dont_convert_inputs(*inputs))
