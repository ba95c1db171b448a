"""`auto_functionalized_v2`, in which core ATen wraps a custom operator that writes its arguments.

The node gives the operator's results, and then the new value of each tensor that is written. Those
are its `_all_bases`. Inputs such as `_x_base_index` say which view of one the argument `x` is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdsl.ir import SSAValue

from opdialect.frontends.torch.graphs import GraphReader, Node, NodeReader
from opdialect.frontends.torch.records import damaged
from opdialect.frontends.torch.scalars import inputs_of
from opdialect.frontends.torch.uses import apply, as_tensor, read_use
from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import type_of

_BASE = "_base_index"


def _read_functionalized(reader: GraphReader, node: Node) -> Sequence[SSAValue | None]:
    (target,), given = inputs_of(node, 1), node.keywords
    if not (isinstance(target, str) and isinstance(originals := given.get("_all_bases"), tuple)):
        raise damaged(f"'{node.target}' needs an operator and its bases")
    if not reader.model.operators.is_defined(target):
        raise OperatorError(
            f"'{target}' writes its arguments, so an earlier input must define it; "
            "or save the program without run_decompositions()"
        )
    bases = [apply(reader, "clone", as_tensor(each).type, each) for each in originals]
    keywords = {name: value for name, value in given.items() if name[:1] not in ("", "_")}
    for name in (each[1 : -len(_BASE)] for each in given if each.endswith(_BASE)):
        keywords[name] = _view(reader, bases, name, given)
    outputs = node.outputs[: len(node.outputs) - len(bases)]
    call = replace(
        node,
        target=target,
        inputs=[*keywords.values()],
        names=[*keywords],
        positional_count=0,
        outputs=outputs,
    )
    return [*(read_use(reader, call) or [None] * len(outputs)), *bases]


def _view(
    reader: GraphReader, bases: Sequence[SSAValue], name: str, given: Mapping[str, Any]
) -> SSAValue | None:
    if (at := given[f"_{name}{_BASE}"]) is None:
        return None
    if not (isinstance(at, int) and 0 <= at < len(bases)):
        raise damaged(f"'{name}' is a view of no base")
    if f"_{name}_stride" in given:
        raise OperatorError(f"the written '{name}' is a strided view, which is not supported")
    if f"_{name}_slice_dim" not in given:
        return bases[at]
    bounds = [given.get(f"_{name}_slice_{part}") for part in ("dim", "start", "end")]
    type = type_of(TensorSpec(None, TensorSpec.of(bases[at]).dtype))
    return apply(reader, "slice.Tensor", type, bases[at], *bounds)


READERS: dict[str, NodeReader] = {"auto_functionalized_v2": _read_functionalized}
"""By their names in `torch.ops.higher_order`."""
