"""The operators of a package: each is a lowered stub, under a name of the package's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Region

from opdialect.backends.cpp import syntax
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.pyboost import Implementation
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.kinds import Kind
from opdialect.operators.context import schema_named
from opdialect.operators.operations import top_level
from opdialect.operators.operator import Schema


class Parameter(NamedTuple):
    name: str
    kind: Kind
    form: Form


@dataclass
class Binding:
    name: str
    """Its function's, and unique in the package."""
    stub: pyboost.StubOp
    schema: Schema | None
    """None for a stub that came without its definition."""

    @property
    def identifier(self) -> str:
        return syntax.identifier(self.name)

    @cached_property
    def runs(self) -> Implementation:
        return Implementation(self.stub.dispatch.runs)

    @property
    def has_kernel(self) -> bool:
        return self.runs is Implementation.KERNEL

    @property
    def gradient(self) -> Region | None:
        return self.schema.gradient if self.schema and self.has_kernel else None

    @property
    def body(self) -> Region | None:
        """A composite's, if it computes the operator or gives the gradient of its kernel."""
        schema = self.schema
        if self.runs is Implementation.BUILTIN or not (schema and schema.is_composite):
            return None
        if not self.has_kernel:
            return schema.body
        lacks_gradient = schema.definition.differentiable and not schema.has_own_gradient
        can_run_again = not schema.differs_each_time and not _writes(schema.body)
        return schema.body if lacks_gradient and can_run_again else None

    @cached_property
    def parameters(self) -> list[Parameter]:
        """What each argument is converted to."""
        converted = {
            op.argument: Parameter(op.argument.keyword, Kind(op.kind), Form.of(op.results[0].type))
            for op in self.stub.steps(pyboost.ConvertOp)
        }
        return [
            converted.get(op) or Parameter(op.keyword, Kind.ANY, Form.of(op.results[0].type))
            for op in self.stub.steps(pyboost.ArgumentOp)
        ]

    @cached_property
    def results(self) -> list[Form]:
        """Without a collective's handle."""
        dispatch = self.stub.dispatch
        return [*map(Form.of, dispatch.result_types[: -1 if dispatch.collective else None])]

    @cached_property
    def inplace(self) -> Sequence[int | None]:
        """For each result, the position of the argument that it is."""
        record = self.stub.record
        return (record and record.inplace) or [None] * len(self.results)

    @property
    def callees(self) -> list[str]:
        """The operators that its gradient rule or its body applies, by their names in the IR."""
        return [*dict.fromkeys(op.operator for op in applications(self.gradient or self.body))]

    def type_obstacle(self, host: str) -> str | None:
        """Why its signature has no C++ form, if it has none."""
        if target := self.stub.dispatch.target:
            return f"it runs on {target}"
        for name, kind, form in self.parameters:
            if kind in (Kind.VALUE, Kind.ANY):
                return f"the argument '{name}' has no type that {host} can pass"
            if form.depth > 1 and (kind is Kind.TENSOR or self.runs is Implementation.BUILTIN):
                return f"the argument '{name}' is a list of lists"
        if any(form.element != TENSOR or form.depth > 1 for form in self.results):
            return "one of its results is no tensor"
        return None

    def obstacle(self, host: str) -> str | None:
        """Why a host cannot run it, if it cannot."""
        if obstacle := self.type_obstacle(host):
            return obstacle
        if self.runs is Implementation.BODY:
            if self.schema is None or self.body is None:
                return "it has no body"
            if self.schema.has_own_gradient:
                return "a composite with a gradient rule of its own needs a kernel"
            return "a body that writes in place needs a kernel" if _writes(self.body) else None
        if self.runs is Implementation.BUILTIN:
            is_mixed = len(self.results) > 1 and any(form.depth for form in self.results)
            return "it has no shape rule" if is_mixed or not self.results else None
        if self.stub.dispatch.collective:
            return "a collective cannot have a kernel of its own"
        return None if self.stub.rule else "a kernel needs a shape rule, which sizes its results"


def _writes(body: Region | None) -> bool:
    return any(op.writes for op in applications(body))


class Package(NamedTuple):
    bindings: list[Binding]
    functors: list[FunctorOp]
    declared_kernels: list[Binding]
    """The operators that `kernels.h` declares."""


def package_of(context: Context, module: ModuleOp, host: str) -> Package:
    """All the stubs and functors of a module on which `--select-kernels` has run."""
    report, ops = Report(), [*top_level(module)]
    stubs = [op for op in ops if isinstance(op, pyboost.StubOp)]
    uses = Counter(stub.function for stub in stubs)
    bindings = []
    for stub in stubs:
        name = stub.function if uses[stub.function] == 1 else stub.operator
        bindings.append(binding := Binding(name, stub, schema_named(context, stub.operator)))
        if obstacle := binding.obstacle(host):
            report.error(location_of(stub), f"{host} cannot run '{name}': {obstacle}")
    report.raise_errors()
    functors = [op for op in ops if isinstance(op, FunctorOp)]
    return Package(bindings, functors, [each for each in bindings if each.has_kernel])
