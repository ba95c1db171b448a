"""Passes by name, ours and xDSL's, with their failures as diagnostics."""

import re
from collections.abc import Callable, Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from opdialect.api.registry import PASSES, REPLACED_PASSES
from opdialect.diagnostics import DiagnosticError, Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.errors import UsageError, choose
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declare_used, declared_schemas
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse
from opdialect.text.verifier.module import verify_module
from opdialect.transforms.guarded_casts import guard_casts
from opdialect.transforms.isolate_writes import isolate_writes
from opdialect.transforms.remarks import RemarkingPass


def all_passes() -> dict[str, Callable[[], type[ModulePass]]]:
    return get_all_passes() | PASSES | REPLACED_PASSES


def _bare(pipeline: str) -> str:
    """Without what mlir-opt's users write around passes: `builtin.module(cse, dce)`."""
    anchored = re.fullmatch(r"(?s)\s*builtin\.module\((.*)\)\s*", pipeline)
    text = anchored[1] if anchored else pipeline
    return re.sub(r'(\{(?:"[^"]*"|[^"{}])*\})|\s*(,)\s*', r"\1\2", text.strip())


def _with_names_quoted(pipeline: str) -> str:
    """xDSL reads an operator's name, as in `decompose{keep=my.gelu}`, only as a string."""
    string_or_name = r'"[^"]*"|(?<=[=,])([A-Za-z_]\w*(?:\.\w+)+)'
    return re.sub(string_or_name, lambda found: f'"{found[1]}"' if found[1] else found[0], pipeline)


def parse_passes(pipeline: str) -> list[ModulePass]:
    try:
        specs = list(parse_pipeline(_with_names_quoted(_bare(pipeline))))
    except ArgSpecParseError as error:
        reason = str(error).strip().splitlines()[-1].strip()
        raise UsageError(f"cannot read the pipeline '{pipeline}': {reason}") from None
    passes: list[ModulePass] = []
    for spec in specs:
        pass_type = choose("pass", spec.name, all_passes())()
        try:
            passes.append(pass_type.from_spec(spec))
        except ValueError as error:
            raise UsageError(f"pass '{spec.name}': {error}") from None
    return passes


def apply_passes(
    passes: Iterable[ModulePass],
    context: OperatorContext,
    module: ModuleOp,
    verify_each: bool,
    report: Report,
) -> None:
    """xDSL's passes know nothing of operators, so what they leave is always verified."""
    declare_used(context, module)
    for each in passes:
        is_ours = each.name in PASSES
        if not is_ours:
            isolate_writes(context, module)
            guard_casts(module)
        if each.name == "canonicalize":
            _give_stubs_to_declared(context, module)
        try:
            if isinstance(each, RemarkingPass):
                each.run(context, module, report)
            else:
                each.apply(context, module)
        except Exception as error:
            if is_ours or isinstance(error, DiagnosticError):
                raise
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise error_at(location_of(module), f"pass '{each.name}' failed: {reason}") from error
        if not is_ours:
            context.adopt(module)  # A user's pattern may have inserted any operator.
            declare_used(context, module)
        if verify_each or not is_ours:
            found = Report()
            verify_module(context, module, found)
            if any(diagnostic.severity == "error" for diagnostic in found.diagnostics):
                found.note(None, f"found after the pass '{each.name}'")
            found.raise_errors()
            report.add_new(found)


def _give_stubs_to_declared(context: OperatorContext, module: ModuleOp) -> None:
    """An operator that only the IR defines belongs to no library, and so has no stub to fold by."""
    used = {op.SCHEMA for op in program_operations(module) if isinstance(op, OperatorUse)}
    if not (lacking := [schema for schema in used if schema.find_canonicalization is None]):
        return
    from opdialect.api.library import Library

    library = Library("declared", declared_schemas(module, context))
    operators = {operator.definition.op_name: operator for operator in library.values()}
    for schema in lacking:
        if (operator := operators.get(schema.definition.op_name)) is not None:
            schema.find_canonicalization = lambda _, op=operator: op.canonicalization(op.schema)
