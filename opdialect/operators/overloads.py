"""The public names of a module, held against the operators that they stand for."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from opdialect.diagnostics import Report
from opdialect.dialects.opdef.overloads import OverloadsOp
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.model.limits import SUGGESTIONS
from opdialect.model.overloads import OverloadSet, never_chosen, overload_mistakes
from opdialect.operators.context import schema_named
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operations import top_level
from opdialect.operators.operator import Schema, built_in_schema


def declared_overloads(module: ModuleOp) -> list[OverloadSet]:
    return [op.overload_set for op in top_level(module) if isinstance(op, OverloadsOp)]


def overloaded_schemas(
    sets: Iterable[OverloadSet], declared: Iterable[Schema], context: Context
) -> dict[str, Schema]:
    """By its name in the IR, each operator of `sets` that can be found."""
    own = {schema.definition.op_name: schema for schema in declared}
    names = (overload.operator for each in sets for overload in each.overloads)
    found = {n: own.get(n) or schema_named(context, n) or built_in_schema(n) for n in names}
    return {name: schema for name, schema in found.items() if schema}


def settle_overloads(context: Context, module: ModuleOp, report: Report) -> None:
    """For a module that has all its sources, since a name and its operators may come apart.

    Drops the names that only repeat others, and those whose whole dialect is missing.
    """
    ops = [op for op in top_level(module) if isinstance(op, OverloadsOp)]
    if not ops:
        return
    declared = declared_schemas(module, context)
    schemas = overloaded_schemas([op.overload_set for op in ops], declared, context)
    definitions = {each.definition.op_name: each.definition for each in declared}
    definitions |= {name: schema.definition for name, schema in schemas.items()}
    dialects = {definition.dialect for definition in definitions.values()}
    kept: dict[OverloadSet, None] = {}
    missing: set[str] = set()
    for op in ops:
        each = op.overload_set
        is_orphan = each.dialect not in dialects and not any(
            overload.operator in definitions for overload in each.overloads
        )
        if is_orphan and each.dialect not in missing:
            missing.add(each.dialect)
            report.warning(
                each.location,
                f"the overloads of '{each.dialect}' are left out, because no source defines its "
                "operators; read their definitions too",
            )
        if is_orphan or each in kept:
            Rewriter.erase_op(op)
        else:
            kept[each] = None
    check_overloads(kept, definitions, report)


def check_overloads(
    sets: Iterable[OverloadSet], definitions: dict[str, Definition], report: Report
) -> None:
    """Reports their mistakes, and warns of each overload that no call can reach."""
    owners: dict[tuple[str, str], OverloadSet] = {}
    for each in sets:
        for name in each.names:
            if (first := owners.setdefault((each.dialect, name), each)) is not each:
                where = f", at {first.location}" if first.location else ""
                report.error(each.location, f"the public name '{name}' is taken{where}")
        if _is_sound(each, definitions, report):
            for overload, takers in never_chosen(each, definitions):
                names = " or ".join(f"'{definitions[taker].name}'" for taker in takers)
                report.warning(
                    overload.location,
                    f"{each.name}: '{definitions[overload.operator].name}' can never be chosen, "
                    f"because every call that fits it fits {names} first",
                )


def _is_sound(overloads: OverloadSet, definitions: dict[str, Definition], report: Report) -> bool:
    said_before = len(report.diagnostics)
    for overload in overloads.overloads:
        if definition := definitions.get(overload.operator):
            messages = [*overload_mistakes(overload, definition)]
        else:
            is_early = len(report.diagnostics) < SUGGESTIONS
            hint = suggest(overload.operator, definitions) if is_early else ""
            messages = [f"there is no operator '{overload.operator}'{hint}"]
        for message in messages:
            report.error(overload.location, f"{overloads.name}: {message}")
    all_known = all(overload.operator in definitions for overload in overloads.overloads)
    return all_known and len(report.diagnostics) == said_before
