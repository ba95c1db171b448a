"""Python source for stubs and programs. It imports `opdialect.runtime`, and not xDSL."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.stubs import missing_lowering
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.pyboost import GuardOp, StubOp
from opdialect.dialects.pyboost.direct import REQUIRES
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.operations import top_level
from opdialect.operators.operator import built_in_schema

AFTER_LOWERING = "prune-stubs,memoize-stubs,specialize-stubs"
LOWERING = f"lower-pyboost{{callees=true}},{AFTER_LOWERING}"


def missing_passes(module: ModuleOp) -> str:
    stubs = [op for op in top_level(module) if isinstance(op, StubOp)]
    if missing_lowering(module) or _lacks_callees(module, {stub.operator for stub in stubs}):
        return LOWERING
    if any(stub.rule and not stub.steps(GuardOp) for stub in stubs):
        return AFTER_LOWERING
    # The marks in an input may be out of date, so they are made again.
    return "specialize-stubs" if any(REQUIRES in op.attributes for op in top_level(module)) else ""


def _lacks_callees(module: ModuleOp, stubbed: set[str]) -> bool:
    declared = {schema.definition.op_name: schema for schema in declared_schemas(module)}
    schemas = (declared.get(name) or built_in_schema(name) for name in stubbed)
    bodies = (schema.body for schema in schemas if schema and schema.runs_body)
    return any(call.operator not in stubbed for body in bodies for call in applications(body))


def emit(context: Context, module: ModuleOp) -> str:
    # A library's stubs import this package too, and need nothing of programs.
    from opdialect.backends.python.writer import write_module

    return write_module(context, module).text
