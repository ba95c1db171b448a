"""Which operators of a library a MindSpore package holds, and what runs each of them."""

from collections.abc import Collection, Iterator, Sequence

from opdialect.api.library import Library
from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.mindspore.builtins import HOST, mismatch
from opdialect.diagnostics import Report
from opdialect.native.mindspore.wheel import Wheel
from opdialect.operators.operator import Schema
from opdialect.runtime.dispatch import BUILT_IN_PREFIX
from opdialect.transforms.lower_pyboost import build_stub, stub_symbol
from opdialect.transforms.select_kernels import select_kernel


def binding_of(name: str, schema: Schema, has_kernel: bool) -> Binding:
    definition = schema.definition
    symbol = stub_symbol(definition)
    if name != definition.name:
        # Two dialects may have one class name.
        symbol += f"_{definition.dialect}"
    stub = build_stub(schema, symbol)
    select_kernel(stub, has_kernel)
    gradient = schema.gradient if has_kernel else None
    return Binding(name, stub, [result.name for result in definition.results], gradient)


def warn_of_callee(report: Report, library: Library, name: str, callee: str, obstacle: str) -> None:
    message = f"'{name}': its gradient rule calls '{callee}', which {obstacle}"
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
        """Also holds those of the library's own operators that gradient rules call."""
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
            can_run = name in self._with_kernel or name in self._wheel.functions
            if can_run and operator.definition.op_name == op_name:
                return name
        return None

    def _binding(self, name: str) -> Binding | None:
        has_kernel = name in self._with_kernel
        schema = self._library[name].schema
        definition = schema.definition
        if has_kernel:
            binding = binding_of(name, schema, has_kernel=True)
            obstacle = binding.obstacle(HOST)
        elif not definition.dispatch and not self._is_strict and not schema.rule:
            return None
        elif definition.name not in self._wheel.functions:
            binding, obstacle = (
                None,
                f"it has no kernel, and {self._wheel.title} has no such operator",
            )
        else:
            binding = binding_of(name, schema, has_kernel=False)
            obstacle = binding.obstacle(HOST) or mismatch(self._wheel, binding)
        if obstacle is None:
            return binding
        if has_kernel or self._is_strict:
            self._report.error(definition.location, f"'{name}' cannot be built: {obstacle}")
        else:
            self._report.warning(definition.location, f"'{name}' is skipped: {obstacle}")
        return None
