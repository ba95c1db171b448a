"""The xDSL class of an operator's uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from xdsl import irdl
from xdsl.ir import Attribute, Operation
from xdsl.irdl import AnyAttr, IRDLOperation, OpDef, traits_def

from opdialect.model.definition import Port
from opdialect.operators.aliasing import verify_isolation
from opdialect.operators.effects import OperatorEffects
from opdialect.operators.uses import DYNAMIC_ARGS, OPERAND_SEGMENTS, RESULT_SEGMENTS

if TYPE_CHECKING:
    from opdialect.operators.operator import Schema


@dataclass
class _OperandSegments(irdl.AttrSizedOperandSegments):
    attribute_name = OPERAND_SEGMENTS


@dataclass
class _ResultSegments(irdl.AttrSizedResultSegments):
    attribute_name = RESULT_SEGMENTS


_OPERAND_DEFS = {
    "single": irdl.OperandDef,
    "optional": irdl.OptOperandDef,
    "variadic": irdl.VarOperandDef,
}
_RESULT_DEFS = {
    "single": irdl.ResultDef,
    "optional": irdl.OptResultDef,
    "variadic": irdl.VarResultDef,
}


class OperatorUse(IRDLOperation):
    """Base of every operator's class. Arguments and results are properties of their own name.

    A name that `Operation` has already, such as `name` or `results`, gets a trailing underscore.
    """

    SCHEMA: ClassVar["Schema"]
    DEFAULTS: ClassVar[Mapping[str, Attribute]]
    traits = traits_def(OperatorEffects())

    @classmethod
    def get_irdl_definition(cls) -> OpDef:
        return cls.SCHEMA.op_def

    def __post_init__(self) -> None:
        attributes = self.attributes
        for name, default in self.DEFAULTS.items():
            if name not in attributes and not _is_dynamic(name, attributes):
                attributes[name] = default

    def verify_(self) -> None:
        self.SCHEMA.verify(self)

    def verify(self, verify_nested_ops: bool = True) -> None:
        """Only xDSL's own driver calls this. Ours inserts the clones that this one asks for."""
        super().verify(verify_nested_ops)
        if self.SCHEMA.definition.writes_arguments:
            verify_isolation(self)


def _is_dynamic(name: str, attributes: Mapping[str, Any]) -> bool:
    listed = getattr(attributes.get(DYNAMIC_ARGS), "data", ())
    return isinstance(listed, tuple) and any(getattr(each, "data", None) == name for each in listed)


_TAKEN = frozenset((*dir(OperatorUse), *Operation.__annotations__))


def op_class(schema: "Schema") -> type[OperatorUse]:
    definition, form = schema.definition, schema.form
    namespace: dict[str, Any] = {
        "name": definition.op_name,
        "__doc__": definition.doc,
        "SCHEMA": schema,
        "DEFAULTS": form.defaults,
    }

    def expose(name: str, getter: Callable[[Any], Any]) -> None:
        while name in _TAKEN or name in namespace:
            name += "_"
        namespace[name] = property(getter)

    for at, argument in enumerate(definition.arguments):
        if argument.is_operand:
            expose(argument.name, lambda op, at=at: form.arguments_of(op)[at])
        else:
            expose(argument.name, lambda op, name=argument.name: op.attributes.get(name))
    for at, result in enumerate(definition.results):
        expose(result.name, lambda op, at=at: form.results_of(op)[at])
    return type(f"{definition.class_name}Op", (OperatorUse,), namespace)


def op_def(schema: "Schema") -> OpDef:
    """The outline that xDSL's builders and tools read. Constraints stay with the verifier."""
    definition, form = schema.definition, schema.form

    def defs(ports: Sequence[Port], classes: Mapping[str, Any]) -> list[tuple[str, Any]]:
        return [(port.name, classes[port.variadicity](AnyAttr())) for port in ports]

    segments = ((form.operands, _OperandSegments), (form.results, _ResultSegments))
    return OpDef(
        definition.op_name,
        operands=defs(definition.operands, _OPERAND_DEFS),
        results=defs(definition.results, _RESULT_DEFS),
        attributes={
            name: (irdl.OptAttributeDef if argument.optional else irdl.AttributeDef)(
                AnyAttr(), form.defaults.get(name)
            )
            for name, argument in form.attributes.items()
        },
        regions=[
            (port.name, irdl.VarRegionDef() if port.depth else irdl.RegionDef())
            for port in definition.regions
        ],
        options=[option() for layout, option in segments if layout.needs_sizes],
        traits=OperatorUse.traits,
    )
