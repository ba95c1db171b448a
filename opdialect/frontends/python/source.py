"""The `python` frontend: runs a file and takes the dialects that it leaves in its globals."""

import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import DiagnosticError, Location, Report
from opdialect.frontends import Source
from opdialect.schema.context import OperatorContext
from opdialect.schema.declarations import SchemaSource, declare_schemas

LIBRARIES = "opdialect.libraries"


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    return declare_schemas([s for found in run(source, report) for s in found.checked_schemas(report)], context, report)
