"""The `irdl` target: the dialects alone, as `mlir-opt --irdl-file` loads them.

We accept more IRDL than mlir-opt does. What only needs another spelling gets it, a choice between
bases is relaxed, and the rest is refused.
"""

import re
from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    ModuleOp,
    NoneType,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    TupleType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.dialects.irdl import irdl
from xdsl.ir import Attribute, Block, Operation, ParametrizedAttribute, SSAValue
from xdsl.rewriter import Rewriter

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.definition import irdl_name
from opdialect.operators.declarations import drop_repeats
from opdialect.operators.irdl.constraints import BUILTIN_BASES, referenced_name
from opdialect.operators.irdl.implied import RANKED, UNRANKED
from opdialect.operators.operations import top_level
from opdialect.text.printer import print_module

_UPSTREAM_DIALECTS = frozenset(
    """acc affine amdgpu amx arith arm_neon arm_sme arm_sve async bufferization builtin cf complex
    dlti emitc func gpu index irdl linalg llvm math memref mesh ml_program mpi nvgpu nvvm omp pdl
    pdl_interp ptr quant rocdl scf shape smt sparse_tensor spirv tensor tosa transform ub vector
    x86vector xegpu xevm""".split()  # noqa: SIM905
)
"""Those of mlir-opt 21."""

FLAGS = ("ranked",)

_is_name = re.compile(r"(?!_|.*__)[a-z0-9_]+").fullmatch


def emit(context: Context, module: ModuleOp, ranked: bool = False) -> str:
    """With `ranked`, a tensor must be ranked, which is a constraint that mlir-opt can load."""
    dialects = [op.clone() for op in top_level(module) if isinstance(op, irdl.DialectOp)]
    if not dialects:
        raise error_at(
            None, "the input defines no operators; give 'ms' to export the built-in ones"
        )
    exported, report = ModuleOp(dialects), Report()
    drop_repeats(exported)
    defined = {
        op.qualified_name
        for dialect in dialects
        for op in dialect.body.ops
        if isinstance(op, irdl.TypeOp | irdl.AttributeOp)
    }
    for choice in [op for op in exported.walk() if isinstance(op, irdl.AnyOfOp)]:
        _relax(choice, ranked)
    for op in exported.walk():
        _respell(op, defined)
        for problem in _problems(op, defined):
            report.error(location_of(op), f"mlir-opt cannot load this: {problem}")
    report.raise_errors()
    return print_module(exported)


def _relax(choice: irdl.AnyOfOp, ranked: bool) -> None:
    """mlir-opt cannot load a choice between bases."""
    bases = [each.owner for each in choice.args if isinstance(each.owner, irdl.BaseOp)]
    if len(bases) != len(choice.args) or not bases:
        return
    is_tensor = {base.base_name for base in bases} == {StringAttr(RANKED), StringAttr(UNRANKED)}
    relaxed = irdl.BaseOp(StringAttr(RANKED)) if ranked and is_tensor else irdl.AnyOp()
    Rewriter.replace_op(choice, relaxed)
    for base in dict.fromkeys(bases):
        if base.output.first_use is None:
            Rewriter.erase_op(base)


def _respell(op: Operation, defined: set[str]) -> None:
    """mlir-opt finds a type or attribute that IRDL defines only as `@dialect::@name`."""
    if op.attributes:
        op.attributes = {
            name: value for name, value in op.attributes.items() if not any(_unknown_parts(value))
        }
    match op:
        case irdl.BaseOp() if op.base_name is not None and op.base_name.data[1:] in defined:
            op.base_ref, op.base_name = _reference(op.base_name.data[1:]), None
        case irdl.BaseOp() if op.base_ref is not None:
            op.base_ref = _reference(referenced_name(op.base_ref, op))
        case irdl.ParametricOp():
            op.base_type = _reference(referenced_name(op.base_type, op))


def _reference(qualified_name: str) -> SymbolRefAttr:
    dialect, _, name = qualified_name.partition(".")
    return SymbolRefAttr(dialect, [name])


def _problems(op: Operation, defined: set[str]) -> Iterator[str]:
    match op:
        case irdl.DialectOp():
            name = op.sym_name.data
            yield from _name_problems(name)
            if name[:1].isdigit():
                yield f"the dialect's name '{name}' starts with a digit"
            if name in _UPSTREAM_DIALECTS:
                yield f"it has a dialect '{name}' of its own; choose another name"
        case irdl.OperationOp() | irdl.TypeOp() | irdl.AttributeOp():
            yield from _name_problems(op.sym_name.data)
        case irdl.OperandsOp() | irdl.ResultsOp() | irdl.RegionsOp() | irdl.ParametersOp():
            for name in op.names:
                yield from _name_problems(name.data)
        case irdl.BaseOp() if op.base_name is not None and op.base_name.data not in BUILTIN_BASES:
            yield f"'{op.base_name.data}' is neither builtin nor defined in the exported IRDL"
        case irdl.BaseOp(base_ref=reference) | irdl.ParametricOp(base_type=reference) if reference:
            if (name := reference.string_value()) not in defined:
                yield f"'{name}' is not defined in the exported IRDL; add its file to the inputs"
        case irdl.IsOp():
            for part in _unknown_parts(op.expected):
                yield f"irdl.is takes only MLIR's own types and attributes, not '{part}'"
        case irdl.AnyOfOp():
            yield from _choice_problems(op)


def _name_problems(name: str) -> Iterator[str]:
    if not _is_name(name):
        yield (
            f"the name '{name}' may hold only lower-case letters and digits, with single "
            f"underscores between them, as in '{irdl_name(name)}'"
        )


def _unknown_parts(attribute: Attribute) -> Iterator[Attribute]:
    """Those that mlir-opt does not know while it reads IRDL."""
    dialect, dot, _ = attribute.name.partition(".")
    is_unregistered = attribute.name == "builtin.unregistered"
    if is_unregistered or (dot and dialect not in _UPSTREAM_DIALECTS) or _is_only_xdsl(attribute):
        yield attribute
    elif isinstance(attribute, ParametrizedAttribute):
        yield from (part for each in attribute.parameters for part in _unknown_parts(each))
    elif isinstance(attribute, ArrayAttr):
        yield from (part for each in attribute.data for part in _unknown_parts(each))
    elif isinstance(attribute, DictionaryAttr):
        yield from (part for each in attribute.data.values() for part in _unknown_parts(each))


def _is_only_xdsl(builtin: Attribute) -> bool:
    match builtin:
        case TensorType() | UnrankedTensorType():
            element = builtin.element_type
            return isinstance(element, NoneType | FunctionType | TupleType | TensorType)
        case VectorType():
            return 0 in builtin.get_shape()
    return isinstance(builtin, OpaqueAttr)


def _choice_problems(choice: irdl.AnyOfOp) -> Iterator[str]:
    """mlir-opt takes the first alternative that fits, so it wants to see that no two overlap."""
    taken: set[str] = set()
    for alternative in choice.args:
        op = _deciding(alternative)
        if isinstance(op, irdl.AnyOp | irdl.BaseOp):
            yield f"an alternative of irdl.any_of is irdl.is or irdl.parametric, not {op.name}"
            return
        bases = _parametric_bases(alternative, set())
        for base in sorted(bases & taken):
            yield f"two alternatives of irdl.any_of are '{base}'; put the choice in its parameters"
        taken |= bases


def _deciding(constraint: SSAValue) -> Operation | Block:
    """Of an `irdl.all_of`, mlir-opt looks only at the first constraint."""
    op = constraint.owner
    while isinstance(op, irdl.AllOfOp):
        op = op.args[0].owner
    return op


def _parametric_bases(constraint: SSAValue, seen: set[SSAValue]) -> set[str]:
    if constraint in seen:
        return set()
    seen.add(constraint)
    match op := _deciding(constraint):
        case irdl.ParametricOp():
            return {op.base_type.string_value()}
        case irdl.AnyOfOp():
            return {base for each in op.args for base in _parametric_bases(each, seen)}
    return set()
