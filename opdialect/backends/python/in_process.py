"""Python source that runs in the process which writes it, and so need not stand alone.

It is given its mapped weights, and the stubs of built-in composites, as globals. A library compiles
such a stub once for all programs, and each operator in its body only when a call gets there.
"""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends import python
from opdialect.dialects.pyboost.direct import REQUIRES
from opdialect.operators.operations import program_operations, top_level
from opdialect.operators.operator import OperatorUse


def missing_passes(module: ModuleOp) -> str:
    classes = {type(op) for op in program_operations(module)}
    used = [cls.SCHEMA for cls in classes if issubclass(cls, OperatorUse)]
    if not any(schema.is_built_in_composite for schema in used):
        return python.missing_passes(module)
    defines_nothing = all(
        isinstance(op, func.FuncOp) and REQUIRES not in op.attributes for op in top_level(module)
    )
    if defines_nothing and all(schema.is_built_in_composite for schema in used):
        return ""
    return f"lower-pyboost{{callees=true library_composites=false}},{python.AFTER_LOWERING}"
