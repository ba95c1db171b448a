"""`opdialect build`: from a library and its C++ kernels to a package that MindSpore can import."""

import keyword
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.api.output import write_output
from opdialect.api.pipeline import new_context
from opdialect.api.selection import Selection, binding_of, warn_of_callee
from opdialect.backends.cpp import kernels
from opdialect.backends.cpp.bindings import Binding, Package
from opdialect.backends.cpp.package import write_sources
from opdialect.backends.cpp.syntax import NOTICE
from opdialect.backends.mindspore.builtins import HOST, WheelOperators
from opdialect.backends.mindspore.functions import PACKAGE_DOC, write_functions
from opdialect.diagnostics import Diagnostic, Report, error_at
from opdialect.dialects.pyboost import Implementation
from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import UsageError, suggest
from opdialect.native.mindspore.wheel import Wheel
from opdialect.native.toolchain import EXTENSION, Toolchain, Workspace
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

    An operator runs its kernel if `kernel_files` define one, or else its body, or else the wheel's
    operator of its name. One with none is a warning in `report`, or an error if `only` names it.
    """
    folder, report = Path(output).absolute(), report or Report()
    _check_destination(folder)
    sources = [Path(file) for file in kernel_files]
    for file in sources:
        file.open("rb").close()
    library = source if isinstance(source, Library) else load(source, report=report)
    names = _chosen(library, only)
    wheel = Wheel.find()
    with Toolchain(wheel, jobs).workspace(folder) as workspace:

        def generate() -> tuple[dict[str, list[str]], dict[str, str], list[Diagnostic]]:
            """The callees of each operator's gradient rule or body, the files, and the warnings."""
            found = Report()
            declared = _kernel_declarations(library) if sources else []
            with_kernel = _defined_kernels(workspace, declared, sources)
            selection = Selection(library, wheel, with_kernel, found, only is not None)
            bindings = selection.bindings(names)
            functors = library.functors.values() if library.is_built_in else library.own_functors
            if not bindings and not functors:
                found.error(None, f"'{library.name}' has nothing that {HOST} can run")
                found.raise_errors()
            package = Package(bindings, [functor.body.op for functor in functors], declared)
            files = write_sources(package, WheelOperators(wheel))
            files |= write_functions(bindings, new_context(), tensor_methods)
            return {each.name: each.callees for each in bindings}, files, found.diagnostics

        # Compiling all the rules of `ms` takes seconds, and only opdialect's files affect it.
        can_remember, key = source == BUILT_IN and not sources, (only, tensor_methods)
        built, files, warnings = workspace.remembered(key, generate) if can_remember else generate()
        report.diagnostics += warnings
        _refuse_foreign_files(folder, files)
        write_output(files, workspace.package)
        extension = workspace.link(files)
        obstacles = workspace.findings()
        for name, callees in built.items():
            for callee in callees:
                if callee in obstacles:
                    warn_of_callee(report, library, name, callee, obstacles[callee])
        write_output({**files, EXTENSION: extension.read_bytes()}, folder, sources)
        _remove_stale_rules(folder, files)
    return list(built)


def kernel_skeleton(library: Library, only: Sequence[str] | None = None) -> str:
    """C++ with an empty kernel for each operator that has a shape rule, or for those of `only`."""
    report, bindings = Report(), []
    for name in _chosen(library, only):
        with report.collecting():
            binding = binding_of(name, library[name].schema, Implementation.KERNEL)
            if (obstacle := binding.obstacle(HOST)) is None:
                bindings.append(binding)
            elif only is not None:
                report.error(library[name].definition.location, f"'{name}': {obstacle}")
    report.raise_errors()
    if not bindings:
        raise error_at(None, "no operator has a shape rule, which a kernel needs")
    return kernels.write_skeleton(bindings)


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
    _refuse_foreign_files(folder, ["functional.py"])


def _refuse_foreign_files(folder: Path, names: Iterable[str]) -> None:
    """A build replaces only what a build wrote, and so never its own source."""
    for file in (folder / name for name in names):
        if file.exists() and not _is_generated(file):
            raise error_at(None, f"'{file}' is there already, and opdialect did not write it")


def _is_generated(file: Path) -> bool:
    return NOTICE.encode() in file.read_bytes()


def _chosen(library: Library, only: Sequence[str] | None) -> list[str]:
    report = Report()
    for name in only or ():
        if name not in library:
            report.error(None, f"'{library.name}' has no operator '{name}'{suggest(name, library)}")
    report.raise_errors()
    return [name for name in library if only is None or name in only]


def _kernel_declarations(library: Library) -> list[Binding]:
    """A declaration needs no rule, so none is compiled for it."""
    bindings = (
        binding_of(name, Schema(library[name].definition), Implementation.KERNEL)
        for name in library
    )
    return [binding for binding in bindings if not binding.type_obstacle(HOST)]


def _defined_kernels(
    workspace: Workspace, declared: Sequence[Binding], sources: Sequence[Path]
) -> set[str]:
    if not sources:
        return set()
    write_output({"kernels.h": kernels.write_declarations(declared)}, workspace.package)
    defined = workspace.compile_kernels(sources)
    if found := {binding.name for binding in declared if binding.identifier in defined}:
        return found
    example = "void kernels::OPERATOR(...)"
    raise error_at(None, f"no kernel file defines a {example}; --skeleton writes them out")


def _remove_stale_rules(folder: Path, files: dict[str, str]) -> None:
    for file in (*folder.glob("shapes/*.cc"), *folder.glob("functors/*.cc")):
        if file.relative_to(folder).as_posix() not in files and _is_generated(file):
            file.unlink()
