"""`opdialect.load`"""

import os
from os import PathLike

from opdialect.api.library import Library
from opdialect.diagnostics import Report, reporting
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.frontends import Source
from opdialect.frontends.choice import frontend_of
from opdialect.model.built_in import BUILT_INS, built_in_library
from opdialect.model.errors import UsageError
from opdialect.model.source_runs import note_input
from opdialect.operators.declarations import declared_schemas
from opdialect.operators.functor import Functor
from opdialect.operators.overloads import declared_overloads


def load(
    source: str | PathLike[str],
    *,
    frontend: str | None = None,
    dialect_name: str | None = None,
    report: Report | None = None,
    like: str | None = None,
    **options: str,
) -> Library:
    """The operators of a file or folder that a frontend reads, or of the built-in library `ms`.

    Raises `DiagnosticError` with every mistake in the source. Warnings go into `report`.

    With `like="ms"`, an operator of MindSpore's YAML gets the regions and the kernel of the `ms`
    operator that has its name and signature. Without a `report`, Python warns of those that differ.
    """
    path, given_report, report = os.fspath(source), report, report or Report()
    if like is not None and (frontend or frontend_of(Source(path))) != "mindspore":
        raise UsageError("only operators from MindSpore's YAML can be like those of a library")
    if path in BUILT_INS:
        return built_in_library(path)
    if (frontend or frontend_of(Source(path))) == "python":
        library = _load_python(path, report)
        if not (library.is_built_in or frontend):
            library.source = path
        return library
    from opdialect.api.contexts import new_context
    from opdialect.api.pipeline import read_sources

    context = new_context()
    module = read_sources([Source(path, dialect_name, options)], context, report, frontend)
    schemas = declared_schemas(module)
    if like is not None:
        from opdialect.operators.likeness import likened

        # Not by the frontend's option, which compiles every rule in order to put it into the IR.
        with reporting(given_report) as differences:
            schemas = [*likened(schemas, like, differences)]
    name = schemas[0].definition.dialect if schemas else "empty"
    attributes = (*context.loaded_types, *context.loaded_attrs)
    library = Library(name, schemas, [cls for cls in attributes if context.declared(cls.name)])
    library.own_functors += [Functor.of(op) for op in module.ops if isinstance(op, FunctorOp)]
    for declared in declared_overloads(module):
        library.public_names.declare(declared)
    if not (frontend or dialect_name or like or options):
        library.source = path
    return library


def _load_python(path: str, report: Report) -> Library:
    """Keeps the file's own operators, because their kernels are not in the IR."""
    from opdialect.frontends.python.source import run

    note_input(path)
    found = run(Source(path))
    for each in found:
        if not each.is_built_in:
            each.declarations(report)
        if isinstance(each, Library) and not each.is_built_in:
            each.public_names.check(report)
    report.raise_errors()
    libraries = [each for each in found if isinstance(each, Library)]
    functors = [each for each in found if isinstance(each, Functor) and not each.given]
    if len(libraries) == 1 and not libraries[0].is_built_in:
        libraries[0].own_functors = functors
    if len(libraries) == 1:
        return libraries[0]
    merged = Library(libraries[0].name if libraries else "empty")
    merged.own_functors = functors
    for library in libraries:
        for operator in library.values():
            merged.add(operator, operator.definition.symbol)
        for declared in library.public_names.declared:
            merged.public_names.declare(declared, library.public_names.operators_of(declared))
    return merged
