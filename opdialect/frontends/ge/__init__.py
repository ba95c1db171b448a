"""GraphEngine's operator schemas: `REG_OP` headers and `OpSchema` builder chains."""

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import Location, Report
from opdialect.frontends import Source
from opdialect.frontends.folders import files_of
from opdialect.frontends.ge.chains import Header
from opdialect.frontends.ge.schemas import BuilderReader, MacroReader
from opdialect.model.definition import Definition
from opdialect.operators.context import OperatorContext
from opdialect.operators.declarations import declare_all

SUFFIXES = (".h", ".hpp", ".cc", ".cpp")


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    return declare_all(read_definitions(source, report), context, report)


def read_definitions(source: Source, report: Report) -> list[Definition]:
    dialect = source.dialect_name or "ge"
    definitions: list[Definition] = []
    said_before = len(report.diagnostics)
    files = files_of(source, SUFFIXES, report)
    for file in files:
        with report.collecting():
            header = Header(file.read_text(), file.path, report)
            for chain in header.chains():
                head = chain.head
                # Without a name in quotes it is the class's own constructor.
                if head.name == "OpSchema" and not head.inside.text.lstrip().startswith('"'):
                    continue
                reader = MacroReader if head.name.startswith("REG_") else BuilderReader
                with report.collecting():
                    definitions.append(reader(header, chain, dialect).read())
    if not definitions and len(report.diagnostics) == said_before:
        report.warning(Location(files[0].path), f"'{source.path}' registers no operator")
    return definitions
