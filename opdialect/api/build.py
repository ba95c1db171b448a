"""`opdialect build`: from a library and its C++ kernels to a package that MindSpore can import."""

import keyword
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.api.output import write_output
from opdialect.backends.mindspore import cpp, kernels
from opdialect.backends.mindspore.functions import PACKAGE_DOC
from opdialect.backends.mindspore.package import called_built_ins, gradient_calls, write_package
from opdialect.backends.mindspore.toolchain import EXTENSION, Toolchain, Workspace
from opdialect.backends.mindspore.units import Package, Unit
from opdialect.backends.mindspore.wheel import Wheel
from opdialect.core.errors import UsageError, suggest
from opdialect.diagnostics import Report, error_at
from opdialect.frontends.choice import BUILT_IN
from opdialect.runtime.dispatch import BUILT_IN_PREFIX
from opdialect.schema.operator import Schema
from opdialect.transforms.lower_pyboost import build_stub


def build_for_mindspore(
    library: Library,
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
    for source in sources:
        source.open("rb").close()
    names = _chosen(library, only)
    toolchain = Toolchain(Wheel.find(), jobs)
    with toolchain.workspace(folder) as workspace:
        declared = _kernel_declarations(library, library) if sources else []
        selection = _Selection(library, toolchain.wheel, report, is_strict=only is not None)
        units = selection.units(names, _defined_kernels(workspace, declared, sources))
        functors = _functors(library)
        report.raise_errors()
        if not units and not functors:
            report.error(None, f"'{library.name}' has nothing that MindSpore can run")
            report.raise_errors()
        built_in = load(BUILT_IN).schemas if (called := called_built_ins(units)) else {}
        callees = {
            name: built_in[symbol].definition
            for name in called
            if (symbol := name.removeprefix(BUILT_IN_PREFIX)) in built_in
        }
        files = write_package(Package(units, functors, declared, callees, tensor_methods))
        write_output(files, workspace.package)
        extension = workspace.link(files)
        _install(files, extension.read_bytes(), folder)
    return [unit.name for unit in units]


def kernel_skeleton(library: Library, only: Sequence[str] | None = None) -> str:
    """C++ with an empty kernel for each operator that has a shape rule, or for those of `only`."""
    report, units = Report(), []
    for name in _chosen(library, only):
        with report.collecting():
            unit = _unit(name, library[name].schema, has_kernel=True)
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


def _unit(name: str, schema: Schema, has_kernel: bool) -> Unit:
    definition = schema.definition
    # Two dialects may have one class name.
    symbol = (
        f"Pyboost_{definition.class_name}{f'_{definition.dialect}' * (name != definition.name)}"
    )
    results = [result.name for result in definition.results]
    return Unit(name, build_stub(schema, symbol), has_kernel, results)


def _kernel_declarations(library: Library, names: Iterable[str]) -> list[Unit]:
    """A declaration needs no rule, so none is compiled for it."""
    units = (_unit(name, Schema(library[name].definition), has_kernel=True) for name in names)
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


def _functors(library: Library) -> list:
    functors = library.functors.values() if library.is_built_in else library.own_functors
    return [functor.body.op for functor in functors]


class _Selection:
    def __init__(self, library: Library, wheel: Wheel, report: Report, is_strict: bool) -> None:
        self._library = library
        self._wheel = wheel
        self._report = report
        self._is_strict = is_strict

    def units(self, names: Sequence[str], with_kernel: set[str]) -> list[Unit]:
        """Also those of the library's own operators that their gradient rules call."""
        by_op_name = {self._library[name].definition.op_name: name for name in with_kernel}
        pending, units = list(names), []
        for name in pending:
            with self._report.collecting():
                if unit := self._unit(name, name in with_kernel):
                    units.append(unit)
                    pending += self._callees(unit, by_op_name, pending)
        return units

    def _callees(self, unit: Unit, with_kernel: dict[str, str], known: list[str]) -> list[str]:
        found = []
        for operator in dict.fromkeys(gradient_calls(unit)):
            if name := with_kernel.get(operator):
                found += [name] * (name not in known)
            elif not operator.startswith(BUILT_IN_PREFIX) and not self._in_wheel(operator, found):
                message = (
                    f"the gradient rule of '{unit.name}' calls '{operator}', which has no kernel"
                )
                self._report.warning(self._library[unit.name].definition.location, message)
        return [name for name in found if name not in known]

    def _in_wheel(self, operator: str, found: list[str]) -> bool:
        for name, candidate in self._library.items():
            if self._wheel.has(name) and candidate.definition.op_name == operator:
                found.append(name)
                return True
        return False

    def _unit(self, name: str, has_kernel: bool) -> Unit | None:
        schema = self._library[name].schema
        definition = schema.definition
        if has_kernel:
            unit = replace(_unit(name, schema, True), gradient=schema.gradient)
            obstacle = unit.obstacle()
        elif not definition.dispatch and not self._is_strict and not schema.rule:
            return None
        elif not self._wheel.has(definition.name):
            wheel = f"MindSpore {self._wheel.version}"
            unit, obstacle = None, f"it has no kernel, and {wheel} has no such operator"
        else:
            unit = _unit(name, schema, False)
            unit.wheel_parameters = self._wheel.parameters(definition.name)
            obstacle = unit.obstacle() or self._wheel.mismatch(unit)
        if obstacle is None:
            return unit
        if has_kernel or self._is_strict:
            self._report.error(definition.location, f"'{name}' cannot be built: {obstacle}")
        else:
            self._report.warning(definition.location, f"'{name}' is skipped: {obstacle}")
        return None


def _install(files: dict[str, str], extension: bytes, folder: Path) -> None:
    write_output({**files, EXTENSION: extension}, folder)
    for file in (*folder.glob("shapes/*.cc"), *folder.glob("functors/*.cc")):
        is_stale = file.relative_to(folder).as_posix() not in files
        if is_stale and cpp.NOTICE.encode() in file.read_bytes():
            file.unlink()
