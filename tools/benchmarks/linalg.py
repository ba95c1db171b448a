"""`--lower-linalg` beside torch-mlir, and what IREE makes of it beside PyTorch and the stubs.

It needs the extra `iree`, PyTorch, transformers and torch-mlir. All run on one thread.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import opdialect
from opdialect import FloatTensor, Tensor, TensorSpec
from tools.benchmarks.harness import Row

ms = opdialect.load("ms").operators
my = opdialect.Dialect("measured")

# Each is a first conversion in a new process, from a model that is in memory already.
_OURS = """
import sys, time, opdialect
module = opdialect.read(sys.argv[1])
start = time.process_time()
opdialect.run_passes(module, "lower-linalg")
print(time.process_time() - start)
"""
_TORCH_MLIR = """
import sys, time, torch, torch_mlir.fx
program = torch.export.load(sys.argv[1])
start = time.process_time()
torch_mlir.fx.export_and_import(program, output_type="linalg-on-tensors")
print(time.process_time() - start)
"""


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x).logits


def distilgpt2(**options: str) -> torch.nn.Module:
    load = transformers.AutoModelForCausalLM.from_pretrained
    return Logits(load("distilbert/distilgpt2", use_cache=False, **options)).eval()


def exported(model: torch.nn.Module, example: torch.Tensor, dynamic_axes: Sequence[int]) -> Any:
    sizes = dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC)
    return torch.export.export(model, (example,), dynamic_shapes=(sizes,))


@my.composite
def written_out(x: FloatTensor, gamma: FloatTensor, beta: FloatTensor) -> Tensor:
    centred = x - ms.mean_ext(x, (-1,), True)
    y = centred * ms.rsqrt(ms.mean_ext(centred * centred, (-1,), True) + 1e-5) * gamma + beta
    return 0.5 * y * (1 + ms.tanh(0.7978845608 * (y + 0.044715 * y * y * y)))


@my.composite
def of_two_layers(x: FloatTensor, gamma: FloatTensor, beta: FloatTensor) -> Tensor:
    return ms.gelu(ms.layer_norm_ext(x, gamma.shape, gamma, beta, 1e-5)[0])


def _seconds(script: str, model: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", script, model]).split()[-1])


def _alternating(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The least processor time of each."""

    def seconds(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return [*map(min, zip(*([*map(seconds, calls)] for _ in range(rounds)), strict=True))]


def _composites() -> Iterator[Row]:
    random = np.random.default_rng(0)
    x, gamma, beta = (random.standard_normal(each, "float32") for each in ((512, 768), 768, 768))
    for composite, words, target in (
        (written_out, "written out in 15 calls", 10),
        (of_two_layers, "as `layer_norm_ext` and `gelu`", 10),
    ):
        module = opdialect.trace(
            composite, TensorSpec(("n", 768), "float32"), gamma, beta, name="f"
        )
        functions = opdialect.Program(module, engine="iree")["f"], composite
        times = _alternating([lambda f=f: f(x, gamma, beta) for f in functions], 30)
        yield Row(f"Layer norm and GELU on IREE, 512x768, {words}", *times, "stubs", speedup=target)


def measure(scratch: Path) -> Iterator[Row]:
    os.environ["OPDIALECT_CACHE"] = str(scratch)
    torch.set_num_threads(1)
    yield from _composites()
    tokens = torch.randint(0, 50257, (2, 64), generator=torch.Generator().manual_seed(0))
    # torch-mlir cannot decompose the default attention.
    model, path = distilgpt2(attn_implementation="eager"), scratch / "distilgpt2.pt2"
    torch.export.save(exported(model, tokens, (0, 1)), path)
    main = opdialect.Program(opdialect.read(path), engine="iree")["main"]
    with torch.no_grad():
        times = _alternating([lambda: main(tokens.numpy()), lambda: model(tokens)], 7)
    yield Row("distilgpt2 on IREE, 2x64 tokens", *times, "eager PyTorch", speedup=1)
    times = [_seconds(script, path) for script in (_OURS, _TORCH_MLIR)]
    yield Row("distilgpt2 to linalg, with dynamic sizes", *times, "torch-mlir", speedup=4)
