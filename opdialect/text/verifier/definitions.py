"""Checks that span operations: IRDL's references, siblings, shape regions and stub calls."""

from collections.abc import Iterator
from functools import partial

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.dialects.irdl import irdl
from xdsl.ir import Operation, Region
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.mlir_lexer import MLIRLexer

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.pyboost import CallOp, StubOp
from opdialect.dialects.shapecalc.regions import CalcOp, CheckOp, FunctorOp
from opdialect.dialects.shapecalc.types import SizesAttr
from opdialect.dialects.traits import is_irdl
from opdialect.model.definition import Definition
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.model.limits import CONSTRAINT_NESTING
from opdialect.operators.context import OperatorContext
from opdialect.operators.irdl.constraints import BUILTIN_BASES, referenced_name
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.operations import top_level

Problems = Iterator[tuple[Operation, str]]

_GROUPS = (irdl.OperandsOp, irdl.ResultsOp, irdl.AttributesOp, irdl.RegionsOp, irdl.ParametersOp)


def verify_references(context: OperatorContext, module: ModuleOp, report: Report) -> None:
    stubs = {op.sym_name.data: op for op in top_level(module) if isinstance(op, StubOp)}
    calcs: list[CalcOp] = []
    in_rules: list[CalcOp] = []
    named: list[Operation] = []
    for op in top_level(module):
        if isinstance(op, irdl.DialectOp):
            problems = (p for member in op.body.ops for p in _irdl_problems(context, member))
        elif isinstance(op, OperatorOp):
            problems = _sibling_problems(context, op)
            in_rules += (inner for inner in op.walk() if isinstance(inner, CalcOp))
        elif isinstance(op, FunctorOp):
            problems = _region_problems(op.body)
        else:
            problems = _program_problems(context, op, stubs, calcs, named)
        with report.collecting():
            for culprit, message in problems:
                report.error(location_of(culprit), message)
    # A definition travels without its context, so its rules cannot call the context's functors.
    for scope, found in ((context, calcs), (None, in_rules)):
        if calls := [calc for calc in found if calc.functor is not None]:
            from opdialect.operators.functor_calls import FunctorRegistry

            FunctorRegistry.of(scope, module).verify_calls(calls, report)
    if named and not any(each.severity == "error" for each in report.diagnostics):
        from opdialect.operators.analysis.formula_warnings import warn_of_other_formulas

        warn_of_other_formulas(context, module, named, report)
    if any(dialect.name == "ge" for dialect in context.loaded_dialects):
        from opdialect.text.verifier.ge_nodes import NodeChecker

        NodeChecker(module, report).check(module)


def _irdl_problems(context: OperatorContext, member: Operation) -> Problems:
    if not isinstance(member, irdl.OperationOp | irdl.TypeOp | irdl.AttributeOp):
        yield member, f"an irdl.dialect cannot hold '{member.name}'"
        return
    groups: set[type] = set()
    names: set[str] = set()
    depths: dict[object, int] = {}
    for op in member.body.ops:
        depths[op] = 1 + max((depths.get(value.owner, 0) for value in op.operands), default=0)
        if depths[op] == CONSTRAINT_NESTING + 1:
            yield op, f"constraints nest more than {CONSTRAINT_NESTING} deep"
        if isinstance(op, _GROUPS):
            if type(op) in groups:
                yield op, f"'{member.sym_name.data}' has a second {op.name}"
            groups.add(type(op))
            for name in () if isinstance(op, irdl.AttributesOp) else op.names:
                if not MLIRLexer.bare_identifier_regex.fullmatch(name.data):
                    yield op, f"the name '{name.data}' is no identifier"
                if name.data in names:
                    yield op, f"the name '{name.data}' is used twice"
                names.add(name.data)
        elif problem := _constraint_problem(context, op):
            yield op, problem


def _constraint_problem(context: OperatorContext, op: Operation) -> str | None:
    match op:
        case irdl.CPredOp():
            return "irdl.c_pred holds C++, which cannot be checked here; use another constraint"
        case irdl.BaseOp() if op.base_name is not None:
            base = op.base_name.data
            find = {"!": context.get_optional_type, "#": context.get_optional_attr}.get(base[:1])
            if base not in BUILTIN_BASES and not (find and "." in base and find(base[1:])):
                return f"there is no base '{base}'{suggest(base, BUILTIN_BASES)}"
        case irdl.BaseOp(base_ref=reference) | irdl.ParametricOp(base_type=reference) if reference:
            target = context.declared(name := referenced_name(reference, op))
            if not isinstance(target, irdl.TypeOp | irdl.AttributeOp):
                return f"'{name}' is no type or attribute that IRDL defines"
            count = sum(
                len(p.operands) for p in target.body.ops if isinstance(p, irdl.ParametersOp)
            )
            if isinstance(op, irdl.ParametricOp) and count != len(op.operands):
                return f"'{name}' has {counted(count, 'parameter')}, not {len(op.operands)}"
        case _ if not is_irdl(type(op)):
            return f"an IRDL definition cannot hold '{op.name}'"
    return None


def _declared_beside(op: OperatorOp) -> Operation | None:
    """For a module that was built in Python, so that no parser has told the context of it."""
    dialect, _, name = op.payload.data.op_name.partition(".")
    return SymbolTable.lookup_symbol(op, SymbolRefAttr(dialect, [name]))


def _sibling_problems(context: OperatorContext, op: OperatorOp) -> Problems:
    from opdialect.rules.writes import writes_to_given

    definition = op.payload.data
    operation = context.declared(definition.op_name) or _declared_beside(op)
    if not isinstance(operation, irdl.OperationOp):
        hint = suggest(definition.op_name, context.known_op_names(definition.op_name))
        yield op, f"there is no irdl.operation '{definition.op_name}'{hint}"
        return
    for disagreement in Signature(operation).disagreements(definition):
        yield op, f"'{definition.op_name}' {disagreement}"
    yield from _region_problems(op.rule)
    problems = [*_region_problems(op.gradient, computes_tensors=True)]
    for call in applications(op.gradient):
        if (callee := context.schema(call.operator)) is None:
            hint = suggest(call.operator, context.known_op_names(call.operator))
            problems.append((call, f"there is no operator '{call.operator}'{hint}"))
        elif problem := call.misfit(callee.definition):
            problems.append((call, problem))
    yield from problems or writes_to_given(op.gradient, partial(_definition, context))
    if op.body is not None:
        yield from _region_problems(op.body, computes_tensors=True)
        if schema := context.schema(definition.op_name):
            _ = schema.body, schema.rule  # Each raises its own mistakes.


def _definition(context: OperatorContext, operator: str) -> Definition:
    schema = context.schema(operator)
    assert schema is not None
    return schema.definition


def _region_problems(region: Region, computes_tensors: bool = False) -> Problems:
    if region.blocks:
        from opdialect.rules.analysis import misfits

        yield from misfits(region, computes_tensors)


def _program_problems(
    context: OperatorContext,
    root: Operation,
    stubs: dict[str, StubOp],
    calcs: list[CalcOp],
    named: list[Operation],
) -> Problems:
    """Also collects the calcs, and the operations whose results have named sizes."""
    pending: list[Operation | None] = [root]
    while pending:
        op = pending.pop()
        while op is not None:
            for result in op.results:
                if type(getattr(result.type, "encoding", None)) is SizesAttr:
                    named.append(op)
                    break
            if type(op) is CheckOp:
                yield from _size_problems(op)
            elif type(op) is CallOp:
                if problem := _call_problem(context, op, stubs):
                    yield op, problem
            elif op.regions:
                if isinstance(op, CalcOp):
                    calcs.append(op)
                    yield from (p for region in op.regions for p in _region_problems(region))
                else:
                    pending += (block.first_op for region in op.regions for block in region.blocks)
            op = None if op is root else op.next_op


def _size_problems(check: CheckOp) -> Problems:
    from opdialect.model.sizes import parse_size

    try:
        for size in check.shape or ():
            if isinstance(size, str):
                parse_size(size)
    except OperatorError as error:
        yield check, str(error)


def _call_problem(context: OperatorContext, call: CallOp, stubs: dict[str, StubOp]) -> str | None:
    if (stub := stubs.get(callee := call.callee.root_reference.data)) is None:
        return f"there is no stub '{callee}'{suggest(callee, stubs)}"
    if (schema := context.schema(stub.operator)) is None:
        return f"the stub '{callee}' is for the unknown operator '{stub.operator}'"
    try:
        schema.verify(call)
    except VerifyException as error:
        return str(error)
    return None
