"""`-t onnx`: a function of `onnx` operators as a model, with the shapes that inference finds."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.model.extras import needs_extra


def missing_passes(module: ModuleOp) -> str:
    return "infer-shapes"


def emit(context: Context, module: ModuleOp) -> bytes:
    with needs_extra("onnx", "writing an ONNX model"):
        from opdialect.backends.onnx.models import write_model

    return write_model(context, module)
