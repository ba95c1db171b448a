"""A model's own functions, and those by which ONNX defines some operators in terms of others."""

from collections.abc import Iterable, Mapping, Sequence

from onnx import AttributeProto, FunctionProto, NodeProto, TypeProto, helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError
from xdsl.ir import SSAValue

from opdialect.dialects.shapecalc.types import OPAQUE
from opdialect.frontends.onnx.operators import OnnxSchema, domain_of, with_nested
from opdialect.frontends.onnx.wire import checked_text
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.model.limits import ONNX_EXPANDED_NODES, ONNX_NESTING
from opdialect.model.onnx import DTYPE_NUMBERS
from opdialect.operators.tensor_types import spec_of


class LocalFunctions:
    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._functions = {
            (domain_of(each.domain), each.name, each.overload): each for each in functions
        }
        self._sizes: dict[int, int] = {}
        """By the identity of the function."""

    def called_by(self, node: NodeProto) -> FunctionProto | None:
        return self._functions.get((domain_of(node.domain), node.op_type, node.overload))

    def expanded_size(self, function: FunctionProto, callers: Sequence[int] = ()) -> int:
        """Its nodes and those of all its calls. A small file can stand for billions."""
        if id(function) in callers:
            raise OperatorError(f"the function '{function.name}' calls itself")
        check_nesting(len(callers))
        if id(function) not in self._sizes:
            callees = [*map(self.called_by, with_nested(function.node))]
            inside = (*callers, id(function))
            calls = (self.expanded_size(each, inside) for each in callees if each is not None)
            self._sizes[id(function)] = len(callees) + sum(calls)
        return self._sizes[id(function)]


def check_nesting(depth: int) -> None:
    if depth >= ONNX_NESTING:
        raise OperatorError(f"graphs and functions nest more than {ONNX_NESTING} deep")


def check_expanded_size(nodes: int) -> None:
    if nodes > ONNX_EXPANDED_NODES:
        raise OperatorError(f"the functions expand to more than {ONNX_EXPANDED_NODES:,} nodes")


def standard_function(
    schema: OnnxSchema,
    opsets: Mapping[str, int],
    node: NodeProto,
    inputs: Sequence[SSAValue | None],
    attributes: Mapping[str, AttributeProto],
) -> FunctionProto | None:
    """The newest that `opsets` can spell. None if ONNX cannot make one for these inputs."""
    opset = opsets[schema.domain]
    call = helper.make_node(node.op_type, node.input, node.output, domain=schema.domain)
    for name, attribute in attributes.items():
        call.attribute.append(attribute)
        call.attribute[-1].name = checked_text(name)
    _check_call(schema, call)
    fixed = [each for each in schema.function_opset_versions if each <= opset]
    dependent = [each for each in schema.context_dependent_function_opset_versions if each <= opset]
    if dependent:
        types = [_type(each).SerializeToString() for each in inputs]
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                max(dependent), call.SerializeToString(), types
            )
        except (ValueError, RuntimeError, InferenceError, ValidationError) as error:
            raise OperatorError(f"ONNX refuses it: {error}") from None
    else:
        text = schema.get_function_with_opset_version(max(fixed)) if fixed else b""
    function = FunctionProto.FromString(text)
    if not function.node:
        return None
    # Its nodes mean the same in the model's opset, and a model can import only that one.
    lacking = [each for each in function.opset_import if each.domain not in opsets]
    del function.opset_import[:]
    function.opset_import.extend(lacking)
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(each for each in defaults if each.type)
    return function


def _check_call(schema: OnnxSchema, call: NodeProto) -> None:
    """ONNX makes its functions only for valid nodes."""
    if not schema.min_input <= len(call.input) <= schema.max_input:
        raise OperatorError(f"'{schema.name}' cannot take {counted(len(call.input), 'input')}")
    given = {each.name: each.type for each in call.attribute}
    for name in given.keys() - schema.attributes.keys():
        raise OperatorError(
            f"'{schema.name}' has no attribute '{name}'{suggest(name, schema.attributes)}"
        )
    for name, attribute in schema.attributes.items():
        if (attribute.required or name in given) and given.get(name) != attribute.type.value:
            raise OperatorError(f"the attribute '{name}' must be given as {attribute.type.name}")


def _type(value: SSAValue | None) -> TypeProto:
    if value is not None and value.type == OPAQUE:
        return helper.make_sequence_type_proto(TypeProto())
    if value is None or (spec := spec_of(value.type)) is None or spec.dtype is None:
        return TypeProto()
    return helper.make_tensor_type_proto(DTYPE_NUMBERS[spec.dtype], spec.shape)
