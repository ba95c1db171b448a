"""The operators that an option of a pass names, as in `decompose{keep=my.gelu}`."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import UsageError, suggest
from opdialect.operators.context import OperatorContext, schema_named
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse, Schema


def schemas_at_hand(context: Context, module: ModuleOp) -> dict[str, Schema]:
    """The operators that are declared, loaded or used, by name. It loads no library."""
    classes = dict.fromkeys([*context.loaded_ops, *map(type, program_operations(module))])
    schemas = [*declared_schemas(module, context)]
    schemas += [cls.SCHEMA for cls in classes if issubclass(cls, OperatorUse)]
    if isinstance(context, OperatorContext):
        schemas += filter(None, map(context.schema, context.declared_op_names()))
    return {schema.definition.op_name: schema for schema in schemas}


def operators_named(
    context: Context,
    module: ModuleOp,
    names: Sequence[str],
    option: str,
    must_be_composite: bool = False,
) -> set[str]:
    """Their names in the IR. A name may leave out its dialect, and then means each that has it."""
    if not names:
        return set()
    known = schemas_at_hand(context, module)
    found: set[str] = set()
    for name in names:
        meant = {each for each in known if name in (each, each.partition(".")[2])}
        full_name = name if "." in name else f"{BUILT_IN}.{name}"
        if not meant and (schema := schema_named(context, full_name)):
            known[schema.definition.op_name] = schema
            meant = {schema.definition.op_name}
        if not meant:
            others = context.known_op_names(name) if isinstance(context, OperatorContext) else ()
            symbols = (each.partition(".")[2] for each in known)
            hint = suggest(name, [*known, *others] if "." in name else symbols)
            raise UsageError(f"'{option}' names '{name}', which is no operator{hint}")
        if must_be_composite and not any(known[each].is_composite for each in meant):
            raise UsageError(f"'{option}' names '{name}', which has no body")
        found |= meant
    return found
