"""The nodes that compute or check numbers, and so are no uses of operators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc.bridges import FromTensorOp
from opdialect.dialects.shapecalc.types import BOOL
from opdialect.frontends.torch import numbers
from opdialect.frontends.torch.graphs import NUMBER_TYPES, GraphReader, Node, NodeReader
from opdialect.frontends.torch.records import damaged
from opdialect.frontends.torch.uses import apply, as_tensor
from opdialect.model.errors import counted
from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import spec_of, type_of
from opdialect.rules.compiler.builder import RuleValue
from opdialect.rules.compiler.intrinsics import Message, require
from opdialect.rules.compiler.semantics import Semantics


def inputs_of(node: Node, count: int) -> Sequence[Any]:
    """Its first inputs."""
    if len(node.inputs) < count:
        raise damaged(f"'{node.target}' needs {counted(count, 'input')}")
    return node.inputs[:count]


def _number_type(node: Node) -> Attribute:
    if len(node.outputs) != 1 or node.outputs[0].kind not in NUMBER_TYPES:
        raise damaged(f"'{node.target}' must give one number")
    return NUMBER_TYPES[node.outputs[0].kind]


def read_formula(
    count: int, formula: numbers.Formula, reader: GraphReader, node: Node
) -> Sequence[SSAValue]:
    if not any(output.name for output in node.outputs):
        return ()  # Its users hold the constant themselves.
    operands = inputs_of(node, count)
    if not all(isinstance(each, SSAValue | int | float) for each in operands):
        raise damaged(f"'{node.target}' takes only numbers")
    return reader.calculate(formula, operands, _number_type(node))


def _read_of_tensor(
    count: int, formula: numbers.Formula, reader: GraphReader, node: Node
) -> Sequence[SSAValue]:
    as_tensor(*inputs_of(node, 1))
    return read_formula(count, formula, reader, node)


def truth_of(reader: GraphReader, value: Any) -> SSAValue:
    """A number, or the one element of a tensor, as an `i1`."""
    if not isinstance(value, SSAValue | int):
        raise damaged("a condition is missing")
    if isinstance(value, int) or (spec := spec_of(value.type)) is None:
        is_truth = isinstance(value, SSAValue) and value.type == BOOL
        return value if is_truth else reader.calculate(Semantics.truth, [value], BOOL)[0]  # pyright: ignore[reportReturnType]
    if spec.dtype != "bool":
        as_bools = type_of(TensorSpec.trusted(spec.shape, "bool", spec.named_bounds))
        value = apply(reader, "_to_copy", as_bools, value, "bool")
    return reader.add(FromTensorOp.on(value, BOOL)).results[0]


def _read_item(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    tensor = as_tensor(*inputs_of(node, 1))
    if not any(output.name for output in node.outputs):
        return ()
    if (type := _number_type(node)) == BOOL:
        return [truth_of(reader, tensor)]
    return reader.add(FromTensorOp.on(tensor, type)).results


def _read_assertion(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    (condition,) = inputs_of(node, 1)
    message = str(node.keywords.get("assert_msg", "an assertion of the model fails"))
    if condition is not True:
        holds = truth_of(reader, condition)
        reader.calculate(lambda build, holds: require(build, holds, message), [holds], None)
    return ()


def _read_range(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    is_size = "for_size" in node.target
    low, high = node.keywords.get("min", 0 if is_size else None), node.keywords.get("max")

    def check(build: Semantics, number: RuleValue) -> None:
        for symbol, bound in ((">=", low), ("<=", high)):
            if isinstance(bound, int):
                message = Message([f"a size must be {symbol} {bound}, got ", number])
                require(build, build.compare(number, symbol, bound), message)

    reader.calculate(check, inputs_of(node, 1), None)
    return ()


def _read_nothing(reader: GraphReader, node: Node) -> Sequence[SSAValue]:
    return ()


READERS: dict[str, NodeReader] = {
    **dict.fromkeys(("sym_size.int", "size.int"), partial(_read_of_tensor, 2, numbers.size)),
    **dict.fromkeys(
        ("sym_numel.default", "numel.default"), partial(_read_of_tensor, 1, numbers.element_count)
    ),
    **dict.fromkeys(
        ("item.default", "_local_scalar_dense.default", "is_nonzero.default"), _read_item
    ),
    **dict.fromkeys(
        ("_assert_scalar.default", "_assert_async.default", "_assert_async.msg"), _read_assertion
    ),
    **dict.fromkeys(
        ("sym_constrain_range.default", "sym_constrain_range_for_size.default"), _read_range
    ),
    # The operand's type says the same.
    "_assert_tensor_metadata.default": _read_nothing,
}
"""By ATen's names."""
