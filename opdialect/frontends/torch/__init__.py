"""A program of `torch.export` as the function `@main`, which takes its inputs without its weights.

A `.pt2` file is a zip of JSON and raw tensors. Reading it needs no PyTorch, and unpickles nothing.
"""

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Report, error_at
from opdialect.frontends import Source
from opdialect.frontends.importing.mapped_files import mapped
from opdialect.frontends.torch.programs import Options, read_program
from opdialect.model.errors import choose
from opdialect.operators.context import OperatorContext

OPTIONS = ("buffers", "model", "sizes", "types")
"""Each is a field of `Options`."""


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    given = source.options
    options = Options(
        model=given.get("model"),
        size_names=tuple(filter(None, given.get("sizes", "").split(","))),
        keeps_types=choose(
            "value of 'types'", given.get("types", "all"), {"all": True, "inputs": False}
        ),
        passes_buffers=choose(
            "value of 'buffers'",
            given.get("buffers", "constants"),
            {"constants": False, "arguments": True},
        ),
    )
    try:
        file = mapped(source.path)
    except OSError as error:
        raise error_at(None, f"cannot read '{source.path}': {error.strerror}") from None
    return read_program(source.path, file, options, context, report)
