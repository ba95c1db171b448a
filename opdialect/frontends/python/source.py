"""The `python` frontend: runs a file, and takes the definitions that it leaves in its globals."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from opdialect.diagnostics import DiagnosticError, Location, Report, error_at
from opdialect.frontends import Source
from opdialect.model.source_runs import SOURCE_RUN
from opdialect.operators.context import OperatorContext
from opdialect.operators.declaration_source import DeclarationSource
from opdialect.operators.declarations import declare, drop_repeats
from opdialect.runtime.source import register_source
from opdialect.text.verifier.symbols import collect_symbols


def read(source: Source, context: OperatorContext, report: Report) -> ModuleOp:
    found = run(source)
    module = declare([op for each in found for op in each.declarations(report)], context, report)
    if not module.body.block.ops and not report.diagnostics:
        message = f"'{source.path}' defines no operator; mark each with its dialect's @operator"
        report.warning(Location(source.path), message)
    drop_repeats(module)
    collect_symbols(module.body.block, report)
    return module


def run(source: Source) -> list[DeclarationSource]:
    found = {id(v): v for v in run_file(source).values() if isinstance(v, DeclarationSource)}
    own = [each for each in found.values() if not each.is_built_in]
    if not found:
        message = 'the file defines no operators; start with opdialect.Dialect("name")'
        raise error_at(Location(source.path), message)
    return own or [*found.values()]


def run_file(source: Source) -> dict[str, Any]:
    """Returns its globals. Like a script, the file can import the modules beside it."""
    path, text = source.path, source.read_text()
    # Rules are compiled from their source, which has to be what ran even if it is in no file.
    register_source(text, path)
    module = ModuleType(f"opdialect_source_{Path(path).stem}")
    module.__file__ = path
    folder = str(Path(path).resolve().parent)
    sys.path.insert(0, folder)
    sys.modules[module.__name__] = module
    token = SOURCE_RUN.set(object())
    try:
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    except DiagnosticError:
        raise
    except SyntaxError as error:
        place = Location(error.filename or path, error.lineno or 1, error.offset or 1)
        raise error_at(place, error.msg) from None
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        line, column = (frames[-1].lineno or 1, frames[-1].colno or 0) if frames else (1, 0)
        raise error_at(
            Location(path, line, column + 1), f"{type(error).__name__}: {error}"
        ) from error
    finally:
        SOURCE_RUN.reset(token)
        sys.path.remove(folder)
        sys.modules.pop(module.__name__, None)
    return vars(module)
