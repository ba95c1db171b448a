"""The functions by which ONNX defines some of its operators in terms of others."""

from collections.abc import Mapping, Sequence

from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, defs, helper
from xdsl.ir import SSAValue

from opdialect.model.errors import OperatorError
from opdialect.model.onnx import DTYPE_NUMBERS
from opdialect.operators.tensor_types import spec_of


def standard_function(
    schema: defs.OpSchema,
    opset: int,
    node: NodeProto,
    inputs: Sequence[SSAValue | None],
    attributes: Mapping[str, AttributeProto],
) -> FunctionProto | None:
    """The newest that `opset` can spell. None if ONNX cannot make one for these inputs."""
    fixed = [each for each in schema.function_opset_versions if each <= opset]
    dependent = [each for each in schema.context_dependent_function_opset_versions if each <= opset]
    if dependent:
        call = helper.make_node(node.op_type, node.input, node.output)
        for name, attribute in attributes.items():
            call.attribute.append(attribute)
            call.attribute[-1].name = name
        types = [_type(each).SerializeToString() for each in inputs]
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                max(dependent), call.SerializeToString(), types
            )
        except (ValueError, RuntimeError) as error:
            raise OperatorError(f"ONNX refuses it: {error}") from None
    else:
        text = schema.get_function_with_opset_version(max(fixed)) if fixed else b""
    function = FunctionProto.FromString(text)
    if not function.node:
        return None
    # Its nodes mean the same in the model's opset, and a model can import only that one.
    del function.opset_import[:]
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(each for each in defaults if each.type)
    return function


def _type(value: SSAValue | None) -> TypeProto:
    if value is None or (spec := spec_of(value.type)) is None or spec.dtype is None:
        return TypeProto()
    return helper.make_tensor_type_proto(DTYPE_NUMBERS[spec.dtype], spec.shape)
