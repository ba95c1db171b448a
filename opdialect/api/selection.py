"""Which operators of a library a MindSpore package holds, and what runs each of them."""

from collections.abc import Collection, Iterator, Sequence

from opdialect.api.library import Library
from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.mindspore.builtins import HOST, mismatch
from opdialect.diagnostics import Report
from opdialect.dialects.pyboost import Implementation
from opdialect.native.mindspore.wheel import Wheel
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import BUILT_IN_PREFIX
from opdialect.transforms.lower_pyboost import build_stub, stub_symbol
from opdialect.transforms.select_kernels import select_kernel


def binding_of(name: str, schema: Schema, implementation: Implementation) -> Binding:
    definition = schema.definition
    symbol = stub_symbol(definition)
    if name != definition.name:
        # Two dialects may have one class name.
        symbol += f"_{definition.dialect}"
    stub = build_stub(schema, symbol)
    select_kernel(stub, implementation)
    return Binding(name, stub, schema)


def warn_of_callee(report: Report, library: Library, name: str, callee: str, obstacle: str) -> None:
    region = "gradient rule" if library[name].schema.has_own_gradient else "body"
    message = f"'{name}': its {region} calls '{callee}', which {obstacle}"
    report.warning(library[name].definition.location, message)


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

    def bindings(self, names: Sequence[str]) -> list[Binding]:
        """Also holds those of the library's own operators that gradient rules and bodies call."""
        pending, bindings = list(names), []
        for name in pending:
            with self._report.collecting():
                if binding := self._binding(name):
                    bindings.append(binding)
                    pending += [each for each in self._own_callees(binding) if each not in pending]
        self._check_symbols(bindings)
        self._report.raise_errors()
        return bindings

    def _check_symbols(self, bindings: Sequence[Binding]) -> None:
        owners: dict[str, Binding] = {}
        for binding in bindings:
            first = owners.setdefault(binding.stub.sym_name.data, binding)
            if first is not binding:
                names = f"'{first.name}' and '{binding.name}'"
                clash = f"{names} both have the class name '{binding.stub.class_name}'"
                self._report.error(self._library[binding.name].definition.location, clash)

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
        if has_kernel or self._is_strict:
            self._report.error(definition.location, f"'{name}' cannot be built: {obstacle}")
        else:
            self._report.warning(definition.location, f"'{name}' is skipped: {obstacle}")
        return None
