"""`opdialect build`: from a library and its C++ kernels to a package that MindSpore can import."""

import keyword
import sys
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.api.output import Input, write_output
from opdialect.api.selection import Call, Selection, unit_of
from opdialect.backends.mindspore import cpp, kernels
from opdialect.backends.mindspore.functions import PACKAGE_DOC
from opdialect.backends.mindspore.package import write_package
from opdialect.backends.mindspore.toolchain import EXTENSION, Toolchain, Workspace
from opdialect.backends.mindspore.units import Unit
from opdialect.backends.mindspore.wheel import Wheel
from opdialect.diagnostics import Diagnostic, Report, error_at
from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import UsageError, suggest
from opdialect.operators.operator import Schema


def build_for_mindspore(
    source: Library | str | PathLike[str],
    output: str | PathLike[str],
    *,
    only: Sequence[str] | None = None,
    kernel_files: Sequence[str | PathLike[str]] = (),
    tensor_methods: bool = False,
    jobs: int | None = None,
    report: Report | None = None,
) -> list[str]:
    """Builds the package in the folder `output`, and returns the names of its operators.

    An operator runs its kernel if `kernel_files` define one, and else the wheel's operator of its
    name. One that can do neither is a warning in `report`, or an error if `only` names it.
    """
    folder, report = Path(output).absolute(), report or Report()
    _check_destination(folder)
    sources = [Path(file) for file in kernel_files]
    for file in sources:
        file.open("rb").close()
    library = source if isinstance(source, Library) else load(source, report=report)
    inputs = sources if isinstance(source, Library) else [source, *sources]
    names = _chosen(library, only)
    toolchain = Toolchain(Wheel.find(), jobs)
    with toolchain.workspace(folder) as workspace:

        def generate() -> tuple[list[str], dict[str, str], list[Diagnostic], list[Call]]:
            declared = _kernel_declarations(library) if sources else []
            with_kernel = _defined_kernels(workspace, declared, sources)
            selection = Selection(library, toolchain.wheel, with_kernel, found, only is not None)
            package = selection.package(names)
            package.declared_kernels, package.tensor_methods = declared, tensor_methods
            built = [unit.name for unit in package.units]
            return built, write_package(package), found.diagnostics, selection.calls(package)

        # Compiling all the rules of `ms` takes seconds, and only opdialect's files affect it.
        found, key = Report(), (only, tensor_methods)
        can_remember = source == BUILT_IN and not sources
        generated = workspace.remembered(key, generate) if can_remember else generate()
        built, files, warnings, calls = generated
        report.diagnostics += warnings
        write_output(files, workspace.package)
        extension = workspace.link(files)
        obstacles = workspace.callee_obstacles()
        for call in calls:
            if call.callee in obstacles:
                call.warn(report, obstacles[call.callee])
        _install(files, extension.read_bytes(), folder, inputs)
    return built


def kernel_skeleton(library: Library, only: Sequence[str] | None = None) -> str:
    """C++ with an empty kernel for each operator that has a shape rule, or for those of `only`."""
    report, units = Report(), []
    for name in _chosen(library, only):
        with report.collecting():
            unit = unit_of(name, library[name].schema, has_kernel=True)
            if (obstacle := unit.obstacle()) is None:
                units.append(unit)
            elif only is not None:
                report.error(library[name].definition.location, f"'{name}': {obstacle}")
    report.raise_errors()
    if not units:
        raise error_at(None, "no operator has a shape rule, which a kernel needs")
    return kernels.write_skeleton(units)


def _check_destination(folder: Path) -> None:
    name = folder.name
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError(f"the output's last part names the package, so it cannot be '{name}'")
    if name in ("mindspore", "numpy", "opdialect", *sys.stdlib_module_names):
        raise UsageError(f"a package called '{name}' would hide the module of that name")
    with suppress(FileNotFoundError):
        folder.stat()  # A loop of links is an error here, and not after the build.
    marker = folder / "__init__.py"
    if folder.is_file() or (marker.exists() and PACKAGE_DOC.encode() not in marker.read_bytes()):
        raise error_at(None, f"'{folder}' is there already, and opdialect did not write it")


def _chosen(library: Library, only: Sequence[str] | None) -> list[str]:
    report = Report()
    for name in only or ():
        if name not in library:
            report.error(None, f"'{library.name}' has no operator '{name}'{suggest(name, library)}")
    report.raise_errors()
    return [name for name in library if only is None or name in only]


def _kernel_declarations(library: Library) -> list[Unit]:
    """A declaration needs no rule, so none is compiled for it."""
    units = (unit_of(name, Schema(library[name].definition), has_kernel=True) for name in library)
    return [unit for unit in units if not unit.type_obstacle()]


def _defined_kernels(
    workspace: Workspace, declared: Sequence[Unit], sources: Sequence[Path]
) -> set[str]:
    if not sources:
        return set()
    write_output({"kernels.h": kernels.write_declarations(declared)}, workspace.package)
    defined = workspace.compile_kernels(sources)
    if found := {unit.name for unit in declared if unit.identifier in defined}:
        return found
    example = "void kernels::OPERATOR(...)"
    raise error_at(None, f"no kernel file defines a {example}; --skeleton writes them out")


def _install(
    files: dict[str, str], extension: bytes, folder: Path, inputs: Sequence[Input]
) -> None:
    write_output({**files, EXTENSION: extension}, folder, inputs)
    for file in (*folder.glob("shapes/*.cc"), *folder.glob("functors/*.cc")):
        is_stale = file.relative_to(folder).as_posix() not in files
        if is_stale and cpp.NOTICE.encode() in file.read_bytes():
            file.unlink()
