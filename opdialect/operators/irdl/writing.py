"""The `irdl.operation` of a definition, in the subset that mlir-opt loads."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import ArrayAttr, BoolAttr, StringAttr
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.model.definition import Argument, Definition, Port, irdl_name
from opdialect.model.kinds import INT_KINDS, Kind

_CONSTRAINT = (irdl.AttributeType(),)
_BASES = {
    **dict.fromkeys(INT_KINDS, StringAttr("#builtin.integer")),
    Kind.FLOAT: StringAttr("#builtin.float"),
    Kind.STRING: StringAttr("#builtin.string"),
    Kind.ENUM: StringAttr("#builtin.string"),
}


def irdl_operation(definition: Definition) -> irdl.OperationOp:
    """Each port has a constraint value of its own, since sharing one would force equal types.

    A tensor is `irdl.any`, because IRDL cannot allow both ranked and unranked ones. IRDL has no
    optional attributes either, so those that may be None are left to `opdef`.
    """
    ops: list[Operation] = []
    groups: list[Operation] = []

    def add(cls: type[Operation], *operands: SSAValue, **properties: Attribute) -> SSAValue:
        ops.append(cls.create(operands=operands, result_types=_CONSTRAINT, properties=properties))
        return ops[-1].results[0]

    def constraint(argument: Argument) -> SSAValue:
        if argument.depth or argument.casts:
            return add(irdl.AnyOp)
        if options := _options(argument):
            return add(irdl.AnyOfOp, *(add(irdl.IsOp, expected=option) for option in options))
        base = _BASES.get(argument.kind)
        return add(irdl.BaseOp, base_name=base) if base else add(irdl.AnyOp)

    taken: set[str] = set()
    for cls, ports in (
        (irdl.OperandsOp, definition.operands),
        (irdl.ResultsOp, definition.results),
    ):
        if ports:
            properties: dict[str, Attribute] = {
                "names": _strings(_distinct_names(ports, taken)),
                "variadicity": _variadicities(ports),
            }
            values = [add(irdl.AnyOp) for _ in ports]
            groups.append(cls.create(operands=values, properties=properties))
    if attributes := [argument for argument in definition.attributes if not argument.optional]:
        names = _strings(argument.name for argument in attributes)
        values = [constraint(argument) for argument in attributes]
        groups.append(
            irdl.AttributesOp.create(operands=values, properties={"attribute_value_names": names})
        )
    if definition.regions:
        regions = [
            irdl.RegionOp.create(result_types=[irdl.RegionType()]) for _ in definition.regions
        ]
        ops += regions
        names = _strings(_distinct_names(definition.regions, taken))
        groups.append(irdl.RegionsOp([region.output for region in regions], names))
    name, body = StringAttr(definition.symbol), Region(Block(ops + groups))
    return irdl.OperationOp.create(properties={"sym_name": name}, regions=[body])


def _options(argument: Argument) -> Sequence[Attribute]:
    if argument.kind is Kind.BOOL:
        return _TRUTHS
    return [StringAttr(choice) for choice in argument.choices]


_TRUTHS = (BoolAttr.from_bool(False), BoolAttr.from_bool(True))


def _distinct_names(ports: Iterable[Port], taken: set[str]) -> tuple[str, ...]:
    names = []
    for port in ports:
        name = irdl_name(port.name)
        while name in taken:
            name = f"{name.rstrip('_')}_{len(taken)}"
        taken.add(name)
        names.append(name)
    return tuple(names)


def _strings(names: Iterable[str]) -> ArrayAttr[StringAttr]:
    return ArrayAttr(map(StringAttr, names))


def _variadicities(ports: Iterable[Port]) -> Attribute:
    members = (irdl.VariadicityAttr(irdl.VariadicityEnum(port.variadicity)) for port in ports)
    return irdl.VariadicityArrayAttr(ArrayAttr(members))
