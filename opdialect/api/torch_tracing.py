"""`opdialect.trace` of a PyTorch module or exported program, by way of a `.pt2` file in memory."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload
from torch.export import Dim, ExportedProgram
from torch.fx import GraphModule
from torch.utils import _pytree as pytree
from torch.utils._sympy.value_ranges import ValueRanges

from opdialect.api.library import Library
from opdialect.api.operator import Operator
from opdialect.frontends.torch.operators import custom_name
from opdialect.frontends.torch.programs import Options
from opdialect.model.errors import OperatorError
from opdialect.model.size_bounds import Bound, names_of, tightest
from opdialect.model.spec import TensorSpec
from opdialect.runtime.dispatch import KNOWN_DEFINITIONS

_EXAMPLE_SIZES = (8, 128, 2)
"""Export needs an example of each dynamic size. A window may not fit the first, and a table of
positions may not hold the second."""


def exported(model: Any, specs: Sequence[Any]) -> tuple[ExportedProgram, Options]:
    """With the options that give its symbols the names and bounds of the specs."""
    if isinstance(model, ExportedProgram):
        if specs:
            raise TypeError("an ExportedProgram has its own inputs, so it takes no specs")
        return model, Options()
    leaves, structure = pytree.tree_flatten(tuple(specs))
    leaves = [TensorSpec.of(each) if isinstance(each, np.ndarray) else each for each in leaves]
    given = [each for each in leaves if isinstance(each, TensorSpec)]
    if any(spec.shape is None or spec.dtype is None for spec in given):
        raise OperatorError("torch.export needs the rank and the dtype of each input")
    bounds = tightest(bound for spec in given for bound in spec.named_bounds)
    names = sorted({name for spec in given for name in names_of(spec.shape)})
    is_dynamic = any(not isinstance(size, int) for spec in given for size in spec.shape or ())
    failures: list[Exception] = []
    for usual in _EXAMPLE_SIZES if is_dynamic else _EXAMPLE_SIZES[:1]:
        sizes = _example_sizes(names, bounds, usual)
        examples = [_example(each, sizes, usual) for each in leaves]
        dynamic: Any = torch.export.ShapesCollection()
        for leaf, example in zip(leaves, examples, strict=True):
            if isinstance(leaf, TensorSpec):
                dynamic[example] = _dynamic_axes(leaf, example)
        arguments = pytree.tree_unflatten(examples, structure)
        try:
            program = torch.export.export(model, arguments, dynamic_shapes=dynamic)
        except Exception as error:  # PyTorch has no one class for what a model's code may raise.
            failures.append(error)
        else:
            _allow_sizes_of_one(program)
            return program, Options(symbols=dict(_symbols(program, leaves)), bounds=bounds)
    raise OperatorError(f"torch.export fails on these specs: {failures[0]}") from failures[0]


def _example_sizes(names: Sequence[str], bounds: Sequence[Bound], usual: int) -> dict[str, int]:
    """They differ if they can, so that no comparison in the model takes two of them for one."""
    ranges = {name: (low, high) for name, low, high in bounds}
    sizes: dict[str, int] = {}
    for at, name in enumerate(names):
        low, high = ranges.get(name, (0, None))
        size = max(usual, low) + at
        sizes[name] = size if high is None or size <= high else max(high - at, low, min(high, 2))
    return sizes


def _example(leaf: Any, sizes: Mapping[str, int], usual: int) -> Any:
    if not isinstance(leaf, TensorSpec):
        return leaf
    shape = [
        size if isinstance(size, int) else usual if size.name is None else size.evaluate(**sizes)
        for size in leaf.sizes or ()
    ]
    return torch.empty(shape, dtype=getattr(torch, str(leaf.dtype)))


def _dynamic_axes(spec: TensorSpec, example: torch.Tensor) -> dict[int, Any]:
    """An example of 0 or 1 comes from bounds that allow no more, and PyTorch fixes such a size."""
    open_axes = (axis for axis, size in enumerate(spec.shape or ()) if not isinstance(size, int))
    return {axis: Dim.DYNAMIC for axis in open_axes if example.shape[axis] > 1}


def _allow_sizes_of_one(program: ExportedProgram) -> None:
    """A range from 2 says only that PyTorch traces 0 and 1 apart. The specs have the real bound."""
    ranges = program.range_constraints
    for symbol, allowed in ranges.items():
        if allowed.lower == 2 and str(symbol).startswith("s"):
            ranges[symbol] = ValueRanges(1, allowed.upper)


def _symbols(program: ExportedProgram, leaves: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Each of PyTorch's symbols with the size that the specs have in its place, the first last."""
    placeholders = [node for node in program.graph.nodes if node.op == "placeholder"]
    inputs = placeholders[len(placeholders) - len(leaves) :]
    for node, leaf in reversed([*zip(inputs, leaves, strict=True)]):
        if isinstance(leaf, TensorSpec):
            for symbol, size in zip(node.meta["val"].shape, leaf.shape or (), strict=True):
                if isinstance(size, str) and str(symbol).isidentifier():
                    yield str(symbol), size


def saved(program: ExportedProgram) -> memoryview:
    """Without its example inputs, which can be large and are never read."""
    file, examples = io.BytesIO(), program.example_inputs
    program.example_inputs = None
    try:
        torch.export.save(program, file)
    finally:
        program.example_inputs = examples
    return file.getbuffer().toreadonly()


def custom_operators(program: ExportedProgram, libraries: Sequence[Library]) -> list[Operator]:
    """Those of `libraries` that it calls. Without any, all libraries of the process count."""
    modules = (each for each in program.graph_module.modules() if isinstance(each, GraphModule))
    calls = (node for each in modules for node in each.graph.nodes if node.op == "call_function")
    # Core ATen passes an operator that writes its arguments as the first argument of a wrapper.
    mentioned = (each for call in calls for each in (call.target, *call.args[:1]))
    targets = {str(each) for each in mentioned if isinstance(each, OpOverload)}
    searched = libraries or [each for each in KNOWN_DEFINITIONS if isinstance(each, Library)]
    found: list[Operator] = []
    for target in sorted(targets):
        dialect, symbol = custom_name(target)
        named = {each.by_symbol(symbol) for each in searched if not each.is_built_in}
        candidates = [each for each in named if each and each.definition.dialect == dialect]
        if len(candidates) > 1:
            raise OperatorError(f"several libraries define '{target}'; choose with libraries=[...]")
        found += candidates
    return found
