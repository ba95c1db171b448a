"""`opdialect build`: from a library and its C++ kernels to a package for one host."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import ModuleOp

from opdialect.api.contexts import context_for, new_context
from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.api.output import write_output
from opdialect.api.package_folder import PackageFolder
from opdialect.api.pipeline import run_passes
from opdialect.api.selection import (
    ANY_HOST,
    PlainSelection,
    Selection,
    binding_of,
    choices_of,
    warn_of_callee,
)
from opdialect.backends.cpp import kernels
from opdialect.backends.cpp.bindings import Binding, Package
from opdialect.backends.cpp.package import write_sources
from opdialect.backends.cpp.syntax import NOTICE
from opdialect.backends.mindspore.builtins import HOST, WheelOperators
from opdialect.backends.mindspore.functions import write_functions
from opdialect.backends.packages.project import write_project
from opdialect.diagnostics import Diagnostic, Report, error_at
from opdialect.dialects.pyboost import Implementation
from opdialect.model.built_in import BUILT_IN
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.native.host import Host
from opdialect.native.mindspore.wheel import Wheel
from opdialect.native.toolchain import Toolchain, Workspace, load_extension
from opdialect.operators.declarations import declarations_of
from opdialect.operators.operator import Schema
from opdialect.text.printer import print_module
from opdialect.transforms.lower_pyboost import build_stub

FilePath: TypeAlias = str | PathLike[str]


def build_for_mindspore(
    source: Library | FilePath,
    output: FilePath,
    *,
    only: Sequence[str] | None = None,
    kernel_files: Sequence[FilePath] = (),
    tensor_methods: bool = False,
    jobs: int | None = None,
    report: Report | None = None,
) -> list[str]:
    """Builds the package in the folder `output`, and returns the names of its operators.

    An operator runs its kernel if `kernel_files` define one, or else its body, or else the wheel's
    operator of its name. One with none is a warning in `report`, or an error if `only` names it.
    """
    folder, sources, report = PackageFolder(output), _readable(kernel_files), report or Report()
    folder.refuse_foreign(["functional.py"])
    library = source if isinstance(source, Library) else load(source, report=report)
    names = _chosen(library, only)
    wheel = Wheel.find()
    with Toolchain(wheel, jobs).workspace(folder.path) as workspace:

        def generate() -> tuple[dict[str, list[str]], dict[str, str], list[Diagnostic]]:
            """The callees of each operator's gradient rule or body, the files, and the warnings."""
            found = Report()
            declared, defined = _compile_kernels(workspace, library, sources)
            selection = Selection(library, wheel, defined, found, only is not None)
            bindings = selection.bindings(names)
            functors = library.functors.values() if library.is_built_in else library.own_functors
            if not bindings and not functors:
                found.error(None, f"'{library.name}' has nothing that {HOST} can run")
                found.raise_errors()
            package = Package(bindings, [functor.body.op for functor in functors], declared)
            files = write_sources(package, WheelOperators(wheel))
            choices = choices_of(library, bindings, found)
            files |= write_functions(bindings, choices, new_context(), tensor_methods, wheel)
            files |= write_project(folder.name, wheel)
            return {each.name: each.callees for each in bindings}, files, found.diagnostics

        # Compiling all the rules of `ms` takes seconds, and only opdialect's files affect it.
        can_remember, key = source == BUILT_IN and not sources, (only, tensor_methods)
        built, files, warnings = workspace.remembered(key, generate) if can_remember else generate()
        report.diagnostics += warnings
        folder.refuse_foreign(files)
        write_output(files, workspace.package)
        extension = workspace.link(files)
        obstacles = workspace.findings()
        for name, callees in built.items():
            for callee in callees:
                if callee in obstacles:
                    warn_of_callee(report, library, name, callee, obstacles[callee])
        folder.write(files, extension, sources)
    return list(built)


def build_for_numpy(
    source: Library | FilePath,
    output: FilePath,
    *,
    only: Sequence[str] | None = None,
    kernel_files: Sequence[FilePath] = (),
    jobs: int | None = None,
    report: Report | None = None,
) -> list[str]:
    """As `build_for_mindspore`. An operator runs its kernel, or else its body."""
    from opdialect.native.numpy.installation import NumPy

    return _build(_Job(source, output, only, kernel_files, jobs, report), NumPy, _numpy_files)


def build_for_torch(
    source: Library | FilePath,
    output: FilePath,
    *,
    only: Sequence[str] | None = None,
    kernel_files: Sequence[FilePath] = (),
    jobs: int | None = None,
    report: Report | None = None,
) -> list[str]:
    """As `build_for_numpy`. Importing the package also registers `torch.ops.DIALECT.op`."""
    from opdialect.backends.torch import obstacle
    from opdialect.native.torch.installation import PyTorch

    job = _Job(source, output, only, kernel_files, jobs, report)
    return _build(job, PyTorch, _torch_files, obstacle)


class _Job(NamedTuple):
    source: Library | FilePath
    output: FilePath
    only: Sequence[str] | None
    kernel_files: Sequence[FilePath]
    jobs: int | None
    report: Report | None


def _build(
    job: _Job,
    find_host: Callable[[], Host],
    python_files: Callable[[PlainSelection, Host], dict[str, str]],
    obstacle: Callable[[Definition], str | None] = lambda definition: None,
) -> list[str]:
    folder, sources = PackageFolder(job.output), _readable(job.kernel_files)
    report = job.report or Report()
    library = job.source if isinstance(job.source, Library) else load(job.source, report=report)
    names, host = _chosen(library, job.only), find_host()
    with Toolchain(host, job.jobs).workspace(folder.path) as workspace:
        declared, defined = _compile_kernels(workspace, library, sources)
        selection = PlainSelection(library, names, defined, report, job.only is not None, obstacle)
        files = write_sources(Package(selection.compiled, [], declared))
        files |= python_files(selection, host) | write_project(folder.name, host)
        folder.refuse_foreign(files)
        write_output(files, workspace.package)
        folder.write(files, workspace.link(files), sources)
    return [binding.name for binding in selection.bindings]


def _numpy_files(selection: PlainSelection, host: Host) -> dict[str, str]:
    from opdialect.backends.packages.numpy import write_python
    from opdialect.backends.python import LOWERING
    from opdialect.backends.python.writer import write_module
    from opdialect.runtime.numpy.extension import DEFINITIONS

    report = Report()
    module = ModuleOp(declarations_of(selection.schemas, report))
    report.raise_errors()
    definitions, context = f"// {NOTICE}\n{print_module(module)}", context_for(None, module)
    # Lowering leaves these out, but YAML has no `dispatch` key for an operator with its own kernel.
    undispatched = (each for each in selection.schemas if not each.definition.dispatch)
    module.body.block.add_ops([*map(build_stub, undispatched)])
    run_passes(module, LOWERING, context)
    general = write_module(context, module)
    return write_python(selection.bindings, selection.choices, general, host) | {
        DEFINITIONS: definitions
    }


def _torch_files(selection: PlainSelection, host: Host) -> dict[str, str]:
    from opdialect.backends.packages.torch import write_python
    from opdialect.backends.torch import write_module

    compiled = {binding.stub.operator for binding in selection.compiled}
    general = write_module(selection.schemas, build_stub, compiled)
    return write_python(selection.bindings, selection.choices, general, host)


def load_kernels(
    library: Library, kernel_files: Sequence[FilePath]
) -> tuple[ModuleType, list[str]]:
    """The module `_stubs` of a package for NumPy, and the operators that have a kernel in it."""
    from opdialect.native.numpy.installation import NumPy

    sources, report = _readable(kernel_files), Report()
    with Toolchain(NumPy()).workspace(sources[0].absolute() / "kernels") as workspace:
        declared, defined = _compile_kernels(workspace, library, sources)
        names = [name for name in library if name in defined]
        compiled = PlainSelection(library, names, defined, report, is_strict=True).compiled
        files = write_sources(Package(compiled, [], declared))
        files["__init__.py"] = "from . import _stubs\n"
        write_output(files, workspace.package)
        return load_extension(workspace.link(files)), names


def kernel_skeleton(library: Library, only: Sequence[str] | None = None) -> str:
    """C++ with an empty kernel for each operator that has a shape rule, or for those of `only`."""
    report, bindings = Report(), []
    for name in _chosen(library, only):
        with report.collecting():
            binding = binding_of(name, library[name].schema, Implementation.KERNEL)
            if (obstacle := binding.obstacle(ANY_HOST)) is None:
                bindings.append(binding)
            elif only is not None:
                report.error(library[name].definition.location, f"'{name}': {obstacle}")
    report.raise_errors()
    if not bindings:
        raise error_at(None, "no operator has a shape rule, which a kernel needs")
    return kernels.write_skeleton(bindings)


def _readable(kernel_files: Sequence[FilePath]) -> list[Path]:
    sources = [Path(file) for file in kernel_files]
    for file in sources:
        file.open("rb").close()
    return sources


def _chosen(library: Library, only: Sequence[str] | None) -> list[str]:
    report = Report()
    for name in only or ():
        if name not in library:
            report.error(None, f"'{library.name}' has no operator '{name}'{suggest(name, library)}")
    report.raise_errors()
    return [name for name in library if only is None or name in only]


def _compile_kernels(
    workspace: Workspace, library: Library, sources: Sequence[Path]
) -> tuple[list[Binding], set[str]]:
    """The operators that `kernels.h` declares, and the names of those that `sources` define."""
    if not sources:
        return [], set()
    # A declaration needs no rule, so none is compiled for it.
    bindings = (
        binding_of(name, Schema(library[name].definition), Implementation.KERNEL)
        for name in library
    )
    declared = [binding for binding in bindings if not binding.type_obstacle(ANY_HOST)]
    write_output({"kernels.h": kernels.write_declarations(declared)}, workspace.package)
    symbols = workspace.compile_kernels(sources)
    if defined := {binding.name for binding in declared if binding.identifier in symbols}:
        return declared, defined
    example = "void kernels::OPERATOR(...)"
    raise error_at(None, f"no kernel file defines a {example}; --skeleton writes them out")
