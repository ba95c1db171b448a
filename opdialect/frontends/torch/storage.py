"""The nodes that read how PyTorch had laid a tensor out in memory.

Operators here see only a tensor's elements, in row-major order. The file has each tensor's strides,
from which these nodes get what they would have seen.
"""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from opdialect.frontends.torch.graphs import GraphReader, Node, NodeReader, name_of
from opdialect.frontends.torch.records import Record, damaged, field
from opdialect.frontends.torch.scalars import inputs_of
from opdialect.frontends.torch.types import example_of
from opdialect.frontends.torch.uses import apply, as_tensor, read_use
from opdialect.frontends.torch.weights import is_row_major
from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.operators.named_sizes import size_calculation


def _order_in_memory(meta: Record) -> list[int]:
    """The axes from the outermost to the innermost, of a tensor without gaps or repeats."""
    sizes, strides = ([*map(example_of, field(meta, key, list))] for key in ("sizes", "strides"))
    if len(sizes) != len(strides):
        raise damaged("a tensor has not one stride for each size")
    known = [(size or 0, stride or 0) for size, stride in zip(sizes, strides, strict=True)]
    orders = (range(len(known)), sorted(range(len(known)), key=lambda axis: -known[axis][1]))
    for order in orders:
        shape, steps = (tuple([known[axis][at] for axis in order]) for at in (0, 1))
        if None not in (*sizes, *strides) and is_row_major(shape, steps):
            return [*order]
    raise OperatorError("as_strided of a tensor with gaps or repeats in memory is not supported")


def _read_as_strided(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    tensor = as_tensor(*inputs_of(node, 1))
    name = name_of(node.record["inputs"][0]["arg"])
    meta, spec = reader.meta(name), reader.spec(name)
    order = _order_in_memory(meta)
    if node.keywords.get("storage_offset") is not None and example_of(
        field(meta, "storage_offset", dict)
    ):
        raise OperatorError("as_strided with an offset into a slice's storage is not supported")
    if order != sorted(order):
        shape = [(spec.shape or ())[axis] for axis in order]
        permuted = TensorSpec(shape, spec.dtype, spec.bounds)
        tensor = apply(reader, "permute", reader.type_for(permuted), tensor, tuple(order))
    return read_use(reader, replace(node, inputs=[tensor, *node.inputs[1:]]))


def _read_stored_number(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    """A stride or an offset, from the formula that the file has for it."""
    tensor = as_tensor(*inputs_of(node, 1))
    if not (names := [output.name for output in node.outputs if output.name]):
        return ()
    stored = field(field(reader.graph, "sym_int_values", dict), names[0], dict)
    if (size := reader.model.types.size(stored)) is None:
        raise OperatorError("its value is no formula of sizes")
    return reader.add(size_calculation(size, [tensor, *reader.block.args])).results


READERS: dict[str, NodeReader] = {
    "as_strided.default": _read_as_strided,
    "sym_stride.int": _read_stored_number,
    "sym_storage_offset.default": _read_stored_number,
}
"""By ATen's names."""
