"""`-t air`: the lowered function as a binary GE `ModelDef`."""

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.air.graph import GraphWriter
from opdialect.backends.air.messages import ModelDef
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.limits import AIR_BYTES
from opdialect.operators.operations import top_level
from opdialect.text.verifier.ge_nodes import header_dtypes


def emit(context: Context, module: ModuleOp) -> bytes:
    functions = [op for op in top_level(module) if isinstance(op, func.FuncOp) and op.body.blocks]
    if not functions:
        raise error_at(location_of(module), "there is no function to write as a GE graph")
    function, *others = functions
    if others:
        names = ", ".join(f"@{each.sym_name.data}" for each in functions)
        message = (
            f"GE would load only the first of the graphs {names}; "
            f"choose one with -p 'lower-ge{{function={others[0].sym_name.data}}}'"
        )
        raise error_at(location_of(others[0]), message)
    model = ModelDef(name=function.sym_name.data)
    size = GraphWriter(function, header_dtypes(module)).write(model.graph.add())
    if size > AIR_BYTES:
        message = f"the graph takes {size:,} bytes, but a protobuf file holds {AIR_BYTES:,}"
        raise error_at(location_of(function), f"{message}; pass large constants as arguments")
    return model.SerializeToString()
