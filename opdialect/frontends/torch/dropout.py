"""Dropout in training. `aten.dropout` draws nothing, so that passes can remove it in evaluation."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from opdialect.frontends.torch.graphs import GraphReader, Node, NodeReader
from opdialect.frontends.torch.scalars import inputs_of
from opdialect.frontends.torch.uses import apply, as_tensor, read_use
from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import type_of


def _read_dropout(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    input, probability, is_training = inputs_of(node, 3)
    if not (is_training and probability):
        return read_use(reader, node)
    spec = TensorSpec.of(as_tensor(input))
    types = [input.type, type_of(TensorSpec.trusted(spec.shape, "bool", spec.named_bounds))]
    schema = reader.model.operators.schema("torch.ops.aten.native_dropout.default")
    dropped, _ = reader.add(schema.build((input, probability, True), result_types=types)).results
    is_in_place = node.target.endswith("_.default")
    return [apply(reader, "copy_", input.type, input, dropped) if is_in_place else dropped]


READERS: dict[str, NodeReader] = dict.fromkeys(
    ("dropout.default", "dropout_.default"), _read_dropout
)
"""By ATen's names."""
