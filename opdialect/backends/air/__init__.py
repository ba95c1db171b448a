"""`-t air`: the lowered functions as a binary GE `ModelDef`."""

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.air.graph import GraphWriter
from opdialect.backends.air.messages import ModelDef
from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.model.limits import AIR_BYTES
from opdialect.operators.declarations import top_level


def emit(context: Context, module: ModuleOp) -> bytes:
    """GE takes a model's first graph for the main one, so `@main` goes first."""
    functions = [op for op in top_level(module) if isinstance(op, func.FuncOp) and op.body.blocks]
    if not functions:
        raise error_at(location_of(module), "there is no function to write as a GE graph")
    functions.sort(key=lambda function: function.sym_name.data != "main")
    report = Report()
    model = ModelDef(name=functions[0].sym_name.data)
    size = 0
    for function in functions:
        with report.collecting():
            size += GraphWriter(function).write(model.graph.add())
    if size > AIR_BYTES:
        message = f"the graph takes {size:,} bytes, but a protobuf file holds {AIR_BYTES:,}"
        report.error(location_of(functions[0]), f"{message}; pass large constants as arguments")
    report.raise_errors()
    return model.SerializeToString()
