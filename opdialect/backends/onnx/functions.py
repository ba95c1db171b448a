"""A user's composite as a local function, where its body is in `onnx`."""

from typing import Any

from onnx import FunctionProto
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from opdialect.backends.onnx.nodes import Named, NodeWriter, Reference
from opdialect.backends.onnx.operators import Operators
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model import onnx
from opdialect.model.errors import OperatorError
from opdialect.operators.operator import Schema
from opdialect.rules.constants import constant_value


def local_function(schema: Schema, operators: Operators) -> FunctionProto | None:
    """None for any other operator, which a runtime has to know by its name."""
    if (body := schema.own_body) is None or not _is_in_onnx(schema):
        return None
    domain, name = operators.name_of(schema)
    definition = schema.definition
    function = FunctionProto(domain=domain, name=name, doc_string=definition.doc)
    nodes = NodeWriter(operators, function)
    meanings: dict[SSAValue, Any] = {}
    for argument, value in zip(definition.arguments, body.block.args, strict=True):
        if argument.is_operand and argument.depth:
            raise _refusal(schema, None, f"take the list '{argument.name}'")
        if argument.is_operand:
            meanings[value] = Named(nodes.names.claim(argument.name))
            function.input.append(meanings[value].name)
        else:
            meanings[value] = Reference(argument)
            function.attribute.append(argument.name)
    *steps, end = body.block.ops
    for op in steps:
        given = [meanings[operand] for operand in op.operands]
        match op:
            case arith.ConstantOp() | values.ConstantOp():
                meanings[op.results[0]] = constant_value(op)
            case values.SomeOp() | values.UnwrapOp():
                meanings[op.results[0]] = given[0]
            case values.ListOp() if not any(isinstance(each, Reference) for each in given):
                meanings[op.results[0]] = tuple(given)
            case ApplyOp() if all(type == TENSOR for type in op.result_types):
                outputs = [*map(nodes.names.of, op.results)]
                meanings.update(zip(op.results, map(Named, outputs), strict=True))
                try:
                    nodes.use(schema.callee(op.operator), given, outputs)
                except OperatorError as error:
                    raise error_at(location_of(op), str(error)) from None
            case _:
                raise _refusal(schema, op, "branch, loop, or compute with numbers and shapes")
    for result, value in zip(definition.results, end.operands, strict=True):
        if not isinstance(meanings[value], Named):
            raise _refusal(schema, end, f"give a {result.type_name}")
        function.output.append(nodes.names.claim(result.name))
        nodes.add("Identity", [meanings[value].name], function.output[-1:])
    return function


def _is_in_onnx(schema: Schema) -> bool:
    return all(
        onnx.standard_operator(callee.definition)
        or (not callee.is_built_in and callee.is_composite and _is_in_onnx(callee))
        for callee in schema.callees
    )


def _refusal(schema: Schema, op: Operation | None, what: str) -> Exception:
    name = schema.definition.op_name
    return error_at(
        location_of(op) or schema.definition.location,
        f"'{name}' cannot be a local function, since those do not {what}; "
        f"expand it first with -p 'decompose{{only={name}}}'",
    )
