"""Which operators of a library a package holds, and what runs each of them."""

from collections.abc import Callable, Collection, Iterator, Sequence

from opdialect.api.library import Library
from opdialect.api.operator import Operator
from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.mindspore.builtins import HOST, mismatch
from opdialect.diagnostics import Report
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.pyboost import ChoiceOp, Implementation
from opdialect.model.definition import Definition
from opdialect.native.mindspore.wheel import Wheel
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import BUILT_IN_PREFIX
from opdialect.transforms.lower_overloads import build_choices
from opdialect.transforms.lower_pyboost import build_stub, stub_symbol
from opdialect.transforms.select_kernels import select_kernel

ANY_HOST = "C++"
"""Stands in messages about what no host can build."""


def binding_of(name: str, schema: Schema, implementation: Implementation) -> Binding:
    definition = schema.definition
    symbol = stub_symbol(definition)
    if name != definition.name:
        # Two dialects may have one class name.
        symbol += f"_{definition.dialect}"
    stub = build_stub(schema, symbol)
    select_kernel(stub, implementation)
    return Binding(name, stub, schema)


def choices_of(library: Library, bindings: Sequence[Binding], report: Report) -> list[ChoiceOp]:
    """For the public names that stand for any of `bindings`."""
    built = {each.stub.operator: each.schema.definition for each in bindings if each.schema}
    names = library.public_names
    sets = [each for each in names.declared if any(o.operator in built for o in each.overloads)]
    if not library.is_built_in:
        names.check(checked := Report(), sets)
        checked.raise_errors()
        report.add_new(checked)
    return build_choices(sets, names.definitions_of(sets) | built, built)


def warn_of_callee(report: Report, library: Library, name: str, callee: str, obstacle: str) -> None:
    region = "gradient rule" if library[name].schema.has_own_gradient else "body"
    message = f"'{name}': its {region} calls '{callee}', which {obstacle}"
    report.warning(library[name].definition.location, message)


class Selection:
    """For MindSpore. With `is_strict`, an operator that cannot be built is an error."""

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

    def bindings(self, names: Sequence[str]) -> list[Binding]:
        """Also holds those of the library's own operators that gradient rules and bodies call."""
        pending, bindings = list(names), []
        for name in pending:
            with self._report.collecting():
                if binding := self._binding(name):
                    bindings.append(binding)
                    pending += [each for each in self._own_callees(binding) if each not in pending]
        _check_symbols(self._library, bindings, self._report)
        self._report.raise_errors()
        return bindings

    def _own_callees(self, binding: Binding) -> Iterator[str]:
        for operator in binding.callees:
            if not operator.startswith(BUILT_IN_PREFIX):
                if name := self._runnable(operator):
                    yield name
                else:
                    warn_of_callee(
                        self._report, self._library, binding.name, operator, "has no kernel"
                    )

    def _runnable(self, op_name: str) -> str | None:
        for name, operator in self._library.items():
            if operator.definition.op_name == op_name:
                has_code = name in self._with_kernel or name in self._wheel.functions
                return name if has_code or operator.schema.is_composite else None
        return None

    def _binding(self, name: str) -> Binding | None:
        has_kernel = name in self._with_kernel
        schema = self._library[name].schema
        definition = schema.definition
        is_in_wheel = definition.name in self._wheel.functions
        if has_kernel or (schema.is_composite and not (schema.is_built_in and is_in_wheel)):
            binding = binding_of(
                name, schema, Implementation.KERNEL if has_kernel else Implementation.BODY
            )
            obstacle = binding.obstacle(HOST)
        elif not definition.dispatch and not self._is_strict and not schema.rule:
            return None
        elif is_in_wheel:
            binding = binding_of(name, schema, Implementation.BUILTIN)
            obstacle = binding.obstacle(HOST) or mismatch(self._wheel, binding)
        else:
            binding = None
            obstacle = f"it has no kernel, and {self._wheel.title} has no such operator"
        if obstacle is None:
            return binding
        _leave_out(self._library[name], obstacle, self._report, has_kernel or self._is_strict)
        return None


class PlainSelection:
    """For a host that has no stubs of its own operators, and that runs bodies in Python."""

    def __init__(
        self,
        library: Library,
        names: Sequence[str],
        with_kernel: Collection[str],
        report: Report,
        is_strict: bool,
        host_obstacle: Callable[[Definition], str | None] = lambda definition: None,
    ) -> None:
        self._library = library
        self._host_obstacle = host_obstacle
        self._with_kernel = with_kernel
        self._report = report
        self.bindings: list[Binding] = []
        """The package's functions."""
        self._operators: list[Operator] = []
        for name in names:
            with report.collecting():
                if obstacle := self._add(library[name]):
                    _leave_out(library[name], obstacle, report, is_strict or name in with_kernel)
        for operator in self._operators:
            with report.collecting():
                self._add_callees(operator)
        _check_symbols(library, self.compiled, report)
        report.raise_errors()
        if not self.bindings:
            report.error(None, f"'{library.name}' has no operator with a kernel or a body")
            report.raise_errors()
        self.choices = choices_of(library, self.bindings, report)

    @property
    def compiled(self) -> list[Binding]:
        return [binding for binding in self.bindings if binding.has_kernel]

    @property
    def schemas(self) -> list[Schema]:
        """Those of `bindings`, and of the user's other operators that their regions call."""
        return [operator.schema for operator in self._operators]

    def _add(self, operator: Operator) -> str | None:
        """Gives the obstacle, if there is one."""
        name, schema = operator.name, operator.schema
        is_own = self._library.get(name) is operator
        if schema.definition.target or schema.definition.regions:
            return "it has no stub"
        if obstacle := self._host_obstacle(schema.definition):
            return obstacle
        if is_own and name in self._with_kernel:
            binding = binding_of(name, schema, Implementation.KERNEL)
            if obstacle := binding.obstacle(ANY_HOST):
                return obstacle
        elif schema.is_composite:
            binding = binding_of(name, schema, Implementation.BODY)
        else:
            return "it has no kernel in C++, and no body"
        self._operators.append(operator)
        if is_own:
            self.bindings.append(binding)
        return None

    def _add_callees(self, operator: Operator) -> None:
        schema = operator.schema
        own_gradient = schema.gradient if schema.has_own_gradient else None
        for region, noun in ((own_gradient, "gradient rule"), (schema.body, "body")):
            for name in dict.fromkeys(op.operator for op in applications(region)):
                callee = operator.applied(name)
                if callee is None or callee.schema.is_built_in or callee in self._operators:
                    continue
                if obstacle := self._add(callee):
                    self._operators.append(callee)
                    message = f"'{operator.name}': its {noun} calls '{name}', but {obstacle}"
                    self._report.warning(schema.definition.location, message)


def _leave_out(operator: Operator, obstacle: str, report: Report, is_error: bool) -> None:
    location = operator.definition.location
    if is_error:
        report.error(location, f"'{operator.name}' cannot be built: {obstacle}")
    else:
        report.warning(location, f"'{operator.name}' is skipped: {obstacle}")


def _check_symbols(library: Library, bindings: Sequence[Binding], report: Report) -> None:
    owners: dict[str, Binding] = {}
    for binding in bindings:
        first = owners.setdefault(binding.stub.sym_name.data, binding)
        if first is not binding:
            names = f"'{first.name}' and '{binding.name}'"
            clash = f"{names} both have the class name '{binding.stub.class_name}'"
            report.error(library[binding.name].definition.location, clash)
