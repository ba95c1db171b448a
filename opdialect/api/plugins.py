"""Other people's dialects, passes, frontends and targets: installed ones, and those of a file."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any, TypeVar

from xdsl import ir
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import XDSL_UNIVERSE, Universe
from xdsl.utils.arg_spec import ArgSpecConvertible
from xdsl.utils.frontend import Frontend
from xdsl.utils.target import Target

from opdialect.api.foreign_code import reported_as
from opdialect.api.specs import configured, parse_specs
from opdialect.diagnostics import Location, error_at
from opdialect.frontends import Source
from opdialect.frontends.python.source import run_file
from opdialect.model.errors import UsageError, choose
from opdialect.model.source_runs import note_loaded
from opdialect.operators.declaration_source import DeclarationSource

_Plugin = TypeVar("_Plugin", bound=ArgSpecConvertible)
_TABLES = ("all_dialects", "all_passes", "all_targets", "all_frontends")


@cache
def installed() -> Universe:
    """What xDSL and the packages with an `xdsl.universe` entry point offer.

    Finding those packages takes a while, so ask only for a name that is otherwise unknown.
    """
    from importlib.metadata import entry_points

    found = Universe()
    _add(found, XDSL_UNIVERSE)
    for entry in sorted(entry_points(group="xdsl.universe"), key=lambda entry: entry.name):
        if entry.name not in ("opdialect", "xdsl"):
            with reported_as(f"the plug-in '{entry.name}'"):
                _add(found, entry.load())
    return found


def load_files(paths: Iterable[str]) -> Universe:
    """Runs Python files, and takes the plug-ins among their globals."""
    found = Universe()
    for path in paths:
        note_loaded(path)
        own = Universe()
        for value in run_file(Source(path)).values():
            _take(own, value)
        if not any(getattr(own, table) for table in _TABLES):
            raise error_at(Location(path), "the file defines no pass, dialect, frontend or target")
        _add(found, own)
    return found


def _add(universe: Universe, other: Universe) -> None:
    for table in _TABLES:
        getattr(universe, table).update(getattr(other, table))


def _take(universe: Universe, value: Any) -> None:
    if isinstance(value, Universe):
        _add(universe, value)
    elif isinstance(value, ir.Dialect):
        universe.all_dialects[value.name] = lambda: value
    elif isinstance(value, DeclarationSource) and not value.is_built_in:
        _take(universe, getattr(value, "dialect", None))  # A library of operators has one.
    elif isinstance(value, type) and _is_users_class(value):
        tables = {
            ModulePass: universe.all_passes,
            Target: universe.all_targets,
            Frontend: universe.all_frontends,
        }
        for base, table in tables.items():
            if issubclass(value, base):
                table[value.name] = lambda: value


def _is_users_class(cls: type) -> bool:
    is_imported = cls.__module__.partition(".")[0] in ("xdsl", "opdialect")
    return not is_imported and not inspect.isabstract(cls) and hasattr(cls, "name")


def _instance(
    noun: str, text: str, ours: Iterable[str], table: Mapping[str, Callable[[], type[_Plugin]]]
) -> _Plugin:
    if len(specs := parse_specs(text, noun)) != 1:
        raise UsageError(f"name one {noun}, and not '{text}'")
    choose(noun, specs[0].name, dict.fromkeys([*ours, *table]))
    if specs[0].name not in table:
        raise UsageError(f"cannot read the {noun} '{text}'; write name or name{{key=value}}")
    return configured(table[specs[0].name](), specs[0], noun)


def find_target(text: str, ours: Iterable[str], loaded: Universe | None = None) -> Target:
    """`text` is a name with any options, as in `name{key=value}`."""
    own = loaded.all_targets if loaded else {}
    return _instance("target", text, ours, installed().all_targets | own)


def find_frontend(text: str, ours: Iterable[str], loaded: Universe | None = None) -> Frontend:
    own = loaded.all_frontends if loaded else {}
    return _instance("frontend", text, ours, installed().all_frontends | own)


def emit_by(target: Target, context: Context, module: ModuleOp) -> str:
    output = StringIO()
    with reported_as(f"target '{target.name}'", module):
        target.emit(context, module, output)
    return output.getvalue()


def read_by(frontend: Frontend, context: Context, source: Source) -> ModuleOp:
    content = Path(source.path).read_bytes() if source.text is None else source.text.encode()
    with reported_as(f"frontend '{frontend.name}'"):
        return frontend.parse(context, BytesIO(content), source.path)
