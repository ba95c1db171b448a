"""An ONNX model as the function `@main`, which takes the model's inputs without its weights.

Values get their dtypes here, and their shapes from `--infer-shapes`. The shapes that a file
stores are often stale, so they are believed only where no rule can tell.
"""

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Report
from opdialect.frontends import Source
from opdialect.model.collector import collector_paused
from opdialect.model.extras import needs_extra
from opdialect.operators.context import OperatorContext

OPTIONS = ("may_be_empty",)
"""`may_be_empty=a,b` names the sizes of the inputs that can be 0."""


@collector_paused()
def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    with needs_extra("onnx", "reading an ONNX model"):
        from opdialect.frontends.onnx.models import read_model

    return read_model(source, context, report)
