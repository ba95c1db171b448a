"""Three published ONNX models: reading them, inferring their shapes, and running one."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator

import opdialect
from tools.benchmarks.harness import Row, compare_calls, run_command

MODELS = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "Piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "Kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
_ROUNDS = 3


def _without_stored_shapes(name: str, scratch: Path) -> Path:
    """Otherwise a tool could copy them."""
    model = onnx.load(hf_hub_download(*MODELS[name]))
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, path := scratch / f"{name}.onnx")
    return path


def _inference_times(tool: str, path: Path) -> list[float]:
    command = [sys.executable, "-m", "tools.benchmarks.onnx_inference", tool, path]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return [*map(float, done.stdout.split())]


def _inferring(name: str, path: Path, peer: str, speedup: float | None = None) -> Iterator[Row]:
    times = np.array(
        [[_inference_times(tool, path) for tool in ("ours", peer)] for _ in range(_ROUNDS)]
    )
    occasions = ("first in its process", "again")
    for occasion, (ours, theirs) in zip(occasions, times.min(axis=0).T, strict=True):
        yield Row(f"Read and infer {name}, {occasion}", ours, theirs, peer, speedup=speedup)


def _added_memory(name: str, path: Path) -> Row:
    imports = "import onnx, sys; from opdialect import read"
    idle, reading = (
        run_command([sys.executable, "-c", code, path], repeats=1).peak_bytes
        for code in (imports, f"{imports}; read(sys.argv[1])")
    )
    ratio = (reading - idle) / path.stat().st_size
    return Row(f"Memory added by reading {name}, over its file's size", ratio, unit="x", limit=1.5)


def _running_minilm(path: Path) -> Row:
    ids = np.random.default_rng(0).integers(1, 30_000, (2, 64))
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    main, reference = opdialect.Program(opdialect.read(path))["main"], ReferenceEvaluator(str(path))
    calls = (lambda: main(**feed)), (lambda: reference.run(None, feed))
    return compare_calls("Run MiniLM on 2x64 tokens", *calls, "onnx.reference", speedup=2)


def measure(scratch: Path) -> Iterator[Row]:
    paths = {name: _without_stored_shapes(name, scratch) for name in MODELS}
    yield from _inferring("Piper", paths["Piper"], "onnxruntime", speedup=2)
    for name in ("MiniLM", "Kokoro"):
        yield from _inferring(name, paths[name], "onnx-shape-inference")
    yield _running_minilm(paths["MiniLM"])
    yield from map(_added_memory, paths, paths.values())
