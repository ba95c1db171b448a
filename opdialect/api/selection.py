"""Which operators of a library a MindSpore package holds, and what runs each of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from opdialect.api.library import Library
from opdialect.api.loading import load
from opdialect.backends.mindspore.package import called_built_ins, gradient_calls
from opdialect.backends.mindspore.units import Package, Unit
from opdialect.backends.mindspore.wheel import Wheel
from opdialect.diagnostics import Location, Report
from opdialect.model.built_in import BUILT_IN
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import BUILT_IN_PREFIX
from opdialect.transforms.lower_pyboost import build_stub, stub_symbol


def unit_of(name: str, schema: Schema, has_kernel: bool) -> Unit:
    definition = schema.definition
    symbol = stub_symbol(definition)
    if name != definition.name:
        # Two dialects may have one class name.
        symbol += f"_{definition.dialect}"
    results = [result.name for result in definition.results]
    return Unit(name, build_stub(schema, symbol), has_kernel, results)


class Call(NamedTuple):
    """The gradient rule of `operator` calls `callee`."""

    operator: str
    location: Location | None
    callee: str

    def warn(self, report: Report, obstacle: str) -> None:
        message = f"its gradient rule calls '{self.callee}', which {obstacle}"
        report.warning(self.location, f"'{self.operator}': {message}")


class Selection:
    """With `is_strict`, an operator that cannot be built is an error and not a warning."""

    def __init__(
        self,
        library: Library,
        wheel: Wheel,
        with_kernel: Collection[str],
        report: Report,
        is_strict: bool,
    ) -> None:
        self._library = library
        self._wheel = wheel
        self._with_kernel = with_kernel
        self._report = report
        self._is_strict = is_strict

    def package(self, names: Sequence[str]) -> Package:
        """Also holds those of the library's own operators that gradient rules call."""
        library, report = self._library, self._report
        pending, units = list(names), []
        for name in pending:
            with report.collecting():
                if unit := self._unit(name):
                    units.append(unit)
                    pending += [each for each in self._own_callees(unit) if each not in pending]
        self._check_symbols(units)
        functors = library.functors.values() if library.is_built_in else library.own_functors
        report.raise_errors()
        if not units and not functors:
            report.error(None, f"'{library.name}' has nothing that MindSpore can run")
            report.raise_errors()
        callees = {
            name: schema.definition
            for name in called_built_ins(units)
            if (schema := load(BUILT_IN).schemas.get(name.removeprefix(BUILT_IN_PREFIX)))
        }
        return Package(units, [functor.body.op for functor in functors], [], callees)

    def _check_symbols(self, units: Sequence[Unit]) -> None:
        owners: dict[str, Unit] = {}
        for unit in units:
            first = owners.setdefault(unit.stub.sym_name.data, unit)
            if first is not unit:
                names = f"'{first.name}' and '{unit.name}'"
                clash = f"{names} both have the class name '{unit.stub.class_name}'"
                self._report.error(self._library[unit.name].definition.location, clash)

    def _own_callees(self, unit: Unit) -> Iterator[str]:
        for operator in dict.fromkeys(gradient_calls(unit)):
            if not operator.startswith(BUILT_IN_PREFIX):
                if name := self._runnable(operator):
                    yield name
                else:
                    self._call(unit, operator).warn(self._report, "has no kernel")

    def calls(self, package: Package) -> list[Call]:
        """Each operator that a gradient rule of the package calls, once for each rule."""
        return [
            self._call(unit, callee)
            for unit in package.units
            for callee in dict.fromkeys(gradient_calls(unit))
        ]

    def _call(self, unit: Unit, callee: str) -> Call:
        return Call(unit.name, self._library[unit.name].definition.location, callee)

    def _runnable(self, op_name: str) -> str | None:
        for name, operator in self._library.items():
            can_run = name in self._with_kernel or self._wheel.has(name)
            if can_run and operator.definition.op_name == op_name:
                return name
        return None

    def _unit(self, name: str) -> Unit | None:
        has_kernel = name in self._with_kernel
        schema = self._library[name].schema
        definition = schema.definition
        if has_kernel:
            unit = replace(unit_of(name, schema, True), gradient=schema.gradient)
            obstacle = unit.obstacle()
        elif not definition.dispatch and not self._is_strict and not schema.rule:
            return None
        elif not self._wheel.has(definition.name):
            wheel = f"MindSpore {self._wheel.version}"
            unit, obstacle = None, f"it has no kernel, and {wheel} has no such operator"
        else:
            unit = unit_of(name, schema, False)
            unit.wheel_parameters = self._wheel.parameters(definition.name)
            obstacle = unit.obstacle() or self._wheel.mismatch(unit)
        if obstacle is None:
            return unit
        if has_kernel or self._is_strict:
            self._report.error(definition.location, f"'{name}' cannot be built: {obstacle}")
        else:
            self._report.warning(definition.location, f"'{name}' is skipped: {obstacle}")
        return None
