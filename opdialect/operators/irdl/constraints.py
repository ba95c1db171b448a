"""IRDL's constraints with upstream's meaning: a value used twice stands for one attribute."""

from collections.abc import Sequence
from typing import Any, get_args

from xdsl.dialects import builtin
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

Assignment = dict[SSAValue, Attribute]

BUILTIN_BASES: dict[str, Any] = {
    "!builtin.tensor": builtin.TensorType,
    "!builtin.unranked_tensor": builtin.UnrankedTensorType,
    "!builtin.memref": builtin.MemRefType,
    "!builtin.unranked_memref": builtin.UnrankedMemRefType,
    "!builtin.vector": builtin.VectorType,
    "!builtin.integer": builtin.IntegerType,
    "!builtin.index": builtin.IndexType,
    "!builtin.complex": builtin.ComplexType,
    "!builtin.tuple": builtin.TupleType,
    "!builtin.function": builtin.FunctionType,
    "!builtin.none": builtin.NoneType,
    **{f"!builtin.{cls.name}": cls for cls in get_args(builtin.AnyFloat)},
    "#builtin.integer": builtin.IntegerAttr,
    "#builtin.float": builtin.FloatAttr,
    "#builtin.string": builtin.StringAttr | builtin.BytesAttr,
    "#builtin.array": builtin.ArrayAttr,
    "#builtin.dense_array": builtin.DenseArrayBase,
    "#builtin.dictionary": builtin.DictionaryAttr,
    "#builtin.dense_int_or_fp_elements": builtin.DenseIntOrFPElementsAttr,
    "#builtin.dense_resource_elements": builtin.DenseResourceAttr,
    "#builtin.strided_layout": builtin.StridedLayoutAttr,
    "#builtin.symbol_ref": builtin.SymbolRefAttr,
    "#builtin.type": TypeAttribute,
    "#builtin.unit": builtin.UnitAttr,
    "#builtin.affine_map": builtin.AffineMapAttr,
    "#builtin.integer_set": builtin.AffineSetAttr,
}
"""xDSL names its builtin classes differently from MLIR."""


def referenced_name(reference: SymbolRefAttr, inside: Operation) -> str:
    """`dialect.name`, for `@dialect::@name` or for `@name` within the dialect around `inside`."""
    if reference.nested_references:
        return reference.string_value()
    while not isinstance(inside, irdl.DialectOp) and (parent := inside.parent_op()):
        inside = parent
    dialect = inside.sym_name.data if isinstance(inside, irdl.DialectOp) else ""
    return f"{dialect}.{reference.string_value()}"


def mismatch(constraint: SSAValue, attribute: Attribute, assigned: Assignment) -> str | None:
    """Why `attribute` does not satisfy `constraint`. If it does, it is assigned to it."""
    if (earlier := assigned.get(constraint)) is not None:
        return None if earlier == attribute else f"expected '{earlier}' but got '{attribute}'"
    problem = None
    match op := constraint.owner:
        case irdl.IsOp() if op.expected != attribute:
            problem = f"expected '{op.expected}' but got '{attribute}'"
        case irdl.BaseOp() if op.base_name is not None:
            problem = _base_mismatch(op.base_name.data, attribute)
        case irdl.BaseOp() if op.base_ref is not None:
            problem = _base_mismatch(referenced_name(op.base_ref, op), attribute)
        case irdl.ParametricOp():
            problem = _base_mismatch(referenced_name(op.base_type, op), attribute)
            if not problem:
                assert isinstance(attribute, ParametrizedAttribute)
                problem = parameters_mismatch(op.args, attribute.parameters, assigned)
        case irdl.AllOfOp():
            problem = next(filter(None, (mismatch(a, attribute, assigned) for a in op.args)), None)
        case irdl.AnyOfOp() if all(mismatch(a, attribute, assigned) for a in op.args):
            problem = f"'{attribute}' does not satisfy the constraint{_alternatives(op)}"
    if problem is None:
        assigned[constraint] = attribute
    return problem


def parameters_mismatch(
    constraints: Sequence[SSAValue], parameters: Sequence[Attribute], assigned: Assignment
) -> str | None:
    if len(constraints) != len(parameters):
        return f"expected {len(constraints)} parameters but got {len(parameters)}"
    pairs = zip(constraints, parameters, strict=True)
    return next(filter(None, (mismatch(*pair, assigned) for pair in pairs)), None)


def _base_mismatch(base: str, attribute: Attribute) -> str | None:
    name = base.lstrip("!#")
    if (
        isinstance(attribute, BUILTIN_BASES[base])
        if base in BUILTIN_BASES
        else attribute.name == name
    ):
        return None
    is_type = base[0] == "!" or (base[0] != "#" and isinstance(attribute, TypeAttribute))
    return f"expected base {'type' if is_type else 'attribute'} '{name}' but got '{attribute}'"


def listed_options(constraint: SSAValue) -> list[Attribute] | None:
    """Every attribute that satisfies a constraint made of `is` and `any_of`."""
    match op := constraint.owner:
        case irdl.IsOp():
            return [op.expected]
        case irdl.AnyOfOp():
            owners = [argument.owner for argument in op.args]
            options = [owner.expected for owner in owners if isinstance(owner, irdl.IsOp)]
            return options if len(options) == len(owners) else None
    return None


def _alternatives(op: irdl.AnyOfOp) -> str:
    options = listed_options(op.output)
    return f"; it may be {', '.join(map(str, options))}" if options else ""


def attribute_class(op: irdl.TypeOp | irdl.AttributeOp) -> type[Attribute]:
    """The class of a type or attribute that IRDL defines."""
    declared = next((inner for inner in op.body.ops if isinstance(inner, irdl.ParametersOp)), None)
    constraints = tuple(declared.args) if declared else ()
    name = op.qualified_name

    def verify(self: ParametrizedAttribute) -> None:
        if problem := parameters_mismatch(constraints, self.parameters, {}):
            raise VerifyException(f"{name}: {problem}")

    def parse_parameters(cls: type, parser: Any) -> Sequence[Attribute]:
        start, parameters = parser.pos, parser.parse_paramattr_parameters()
        if problem := parameters_mismatch(constraints, parameters, {}):
            parser.raise_error(f"{name}: {problem}", start)
        return parameters

    namespace = {
        "name": name,
        "verify": verify,
        "parse_parameters": classmethod(parse_parameters),
        "__annotations__": {f"parameter_{at}": Attribute for at in range(len(constraints))},
    }
    bases = (ParametrizedAttribute, *([TypeAttribute] if isinstance(op, irdl.TypeOp) else []))
    return irdl_attr_definition(type(op.sym_name.data, bases, namespace))
