"""IR text: definitions, programs, or definitions and then a program that uses them."""

# Nearly every text needs it for a shape rule. Importing it later, deep inside the parser's
# recursion, takes twice as long, because CPython keeps growing and shrinking its stack there.
import xdsl.dialects.arith  # noqa: F401
from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Report
from opdialect.frontends import Source
from opdialect.operators.context import OperatorContext
from opdialect.text.parser import Parser


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    """Not yet verified, because its symbols may be in another input."""
    parser = Parser(context, source.read_text(), source.path, report)
    module = parser.parse_module()
    if parser.weights_file:
        from opdialect.frontends.external_weights import map_weights

        map_weights(parser, source.path, report)
    return module
