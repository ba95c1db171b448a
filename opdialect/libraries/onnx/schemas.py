"""One of ONNX's `OpSchema`s as a `Definition`."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onnx.defs import OpSchema
from onnx.helper import get_attribute_value

from opdialect.frontends.onnx.attributes import ATTRIBUTE_KINDS, plain_value
from opdialect.frontends.python.signature import read_argument
from opdialect.libraries.onnx.base import BODIES, Body
from opdialect.model import onnx
from opdialect.model.definition import ABSENT, Argument, Definition, Effects, Port, Result
from opdialect.model.kinds import Kind
from opdialect.model.onnx import Role, role_labels
from opdialect.operators.type_variables import TYPE_VARIABLE_LABEL

_Option = OpSchema.FormalParameterOption


def read_schema(schema: OpSchema) -> tuple[Definition, Body | None]:
    """With the body that serves this version, which has a say in the kinds of the arguments."""
    definition = _declared(schema)
    for body in BODIES.get(schema.name, ()):
        if schema.since_version in body.versions and (fitted := _fitted(definition, body)):
            return fitted, body
    return definition, None


def _declared(schema: OpSchema) -> Definition:
    name, version = schema.name, schema.since_version
    attributes = sorted(schema.attributes.values(), key=lambda each: (not each.required, each.name))
    graphs = [each for each in attributes if each.type == OpSchema.AttrType.GRAPH]
    # The first Split has both an input and an attribute called `split`.
    taken = {each.name for each in (*graphs, *schema.inputs)}
    return Definition(
        onnx.DIALECT,
        onnx.versioned_name(name, version),
        arguments=(
            *map(_input, schema.inputs),
            *(_attribute(each) for each in attributes if each.name not in taken),
        ),
        results=tuple(map(_output, schema.outputs)),
        regions=tuple(Port(each.name, doc=each.description) for each in graphs),
        symbol=onnx.symbol_of(name, version),
        labels=((onnx.OP_TYPE_LABEL, name), (onnx.VERSION_LABEL, version)),
        doc=inspect.cleandoc(schema.doc or ""),
    )


def _port(parameter: OpSchema.FormalParameter) -> dict[str, Any]:
    """A sequence, or anything else that cannot be a tensor, is an opaque value."""
    keys = {
        "name": parameter.name,
        "depth": int(parameter.option == _Option.Variadic),
        "doc": parameter.description,
    }
    if not any(type.startswith("tensor(") for type in parameter.types):
        return keys | {"kind": Kind.VALUE}
    dtypes = tuple(dtype for type, dtype in onnx.TENSOR_TYPES.items() if type in parameter.types)
    is_variable = len(parameter.types) > 1 and parameter.is_homogeneous
    labels = ((TYPE_VARIABLE_LABEL, parameter.type_str),) if is_variable else ()
    return keys | {"dtypes": dtypes, "labels": labels}


def _input(parameter: OpSchema.FormalParameter) -> Argument:
    if parameter.option == _Option.Optional:
        return Argument(**_port(parameter), optional=True, default=None)
    return Argument(**_port(parameter))


def _output(parameter: OpSchema.FormalParameter) -> Result:
    result = Result(**_port(parameter))
    if parameter.option == _Option.Optional:
        return replace(result, labels=(*result.labels, (onnx.OPTIONAL_LABEL, True)))
    return result


def _attribute(attribute: OpSchema.Attribute) -> Argument:
    kind, depth = ATTRIBUTE_KINDS.get(attribute.type.value, (Kind.ANY, 0))  # pyright: ignore[reportAttributeAccessIssue]
    default = ABSENT if attribute.required else None
    if attribute.default_value.type:
        default = plain_value(get_attribute_value(attribute.default_value))
    return Argument(
        attribute.name,
        kind,
        depth,
        optional=default is None,
        default=default,
        labels=role_labels(Role.ATTRIBUTE) if kind is Kind.TENSOR else (),
        doc=attribute.description,
    )


def _fitted(definition: Definition, body: Body) -> Definition | None:
    """`definition` with its arguments as `body` takes them. None unless it takes just these."""
    parameters = body.parameters
    arguments: list[Argument] = []
    for declared in (*definition.arguments, *_implied_arguments(definition, body)):
        if (parameter := parameters.pop(declared.name, None)) is None:
            return None
        if (argument := _as_taken(declared, read_argument(body.function, parameter, ()))) is None:
            return None
        arguments.append(argument)
    if any(parameter.default is parameter.empty for parameter in parameters.values()):
        return None
    labels = (*definition.labels, (onnx.BODY_LABEL, body.function.__name__))
    return replace(
        definition,
        arguments=tuple(arguments),
        effects=Effects(view=body.view),
        differentiable=body.is_differentiable,
        labels=(*labels, ("side_effect_hidden", True)) if body.is_random else labels,
    )


def _implied_arguments(definition: Definition, body: Body) -> Iterator[Argument]:
    """What `body` wants to know of a node beside its inputs and attributes."""
    if Role.OUTPUT_COUNT in body.parameters:
        yield Argument(
            Role.OUTPUT_COUNT.value,
            Kind.INT,
            default=len(definition.results),
            labels=role_labels(Role.OUTPUT_COUNT),
            doc="The number of outputs that the node has.",
        )
    if Role.INPUT_DTYPE in body.parameters:
        yield Argument(
            Role.INPUT_DTYPE.value,
            Kind.DTYPE,
            default="int64",
            labels=role_labels(Role.INPUT_DTYPE),
            doc="The dtype of the node's first input.",
        )


def _as_taken(declared: Argument, annotated: Argument) -> Argument | None:
    if annotated.kind is Kind.ANY:
        return declared if declared.is_operand or declared.kind is Kind.ANY else None
    taken = replace(
        declared,
        kind=annotated.kind,
        depth=annotated.depth,
        choices=annotated.choices,
        minimum=annotated.minimum,
        maximum=annotated.maximum,
    )
    if declared.is_operand:
        # Some inputs that count things are floats in ONNX, and some that hold ratios are ints.
        return replace(taken, casts=("tensor", "number"), dtypes=(), labels=role_labels(Role.INPUT))
    if annotated.kind is Kind.DTYPE and isinstance(declared.default, int):
        default = onnx.DTYPE_NAMES.get(declared.default)
        return replace(taken, default=default, optional=default is None)
    if annotated.kind is Kind.DTYPE:
        return taken if declared.kind in (Kind.INT, Kind.DTYPE) else None
    return taken if (annotated.kind.base, taken.depth) == (declared.kind, declared.depth) else None
