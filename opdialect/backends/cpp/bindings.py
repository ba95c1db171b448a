"""The operators of a package: each is a lowered stub, under a name of the package's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Region

from opdialect.backends.cpp import syntax
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.regions import applications
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.kinds import Kind
from opdialect.operators.operations import top_level


class Parameter(NamedTuple):
    name: str
    kind: Kind
    form: Form


@dataclass
class Binding:
    name: str
    """Its function's, and unique in the package."""
    stub: pyboost.StubOp
    result_names: Sequence[str] = ()
    gradient: Region | None = None

    @property
    def identifier(self) -> str:
        return syntax.identifier(self.name)

    @cached_property
    def has_kernel(self) -> bool:
        """As `--select-kernels` has decided."""
        return not self.stub.dispatch.builtin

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
        """The operators that its gradient rule applies, by their names in the IR."""
        return [*dict.fromkeys(op.operator for op in applications(self.gradient))]

    def type_obstacle(self, host: str) -> str | None:
        """Why its signature has no C++ form, if it has none."""
        if target := self.stub.dispatch.target:
            return f"it runs on {target}"
        for name, kind, form in self.parameters:
            if kind in (Kind.VALUE, Kind.ANY):
                return f"the argument '{name}' has no type that {host} can pass"
            if form.depth > 1 and (kind is Kind.TENSOR or not self.has_kernel):
                return f"the argument '{name}' is a list of lists"
        if any(form.element != TENSOR or form.depth > 1 for form in self.results):
            return "one of its results is no tensor"
        return None

    def obstacle(self, host: str) -> str | None:
        """Why a host cannot run it, if it cannot."""
        if obstacle := self.type_obstacle(host):
            return obstacle
        if not self.has_kernel:
            is_mixed = len(self.results) > 1 and any(form.depth for form in self.results)
            return "it has no shape rule" if is_mixed or not self.results else None
        if self.stub.dispatch.collective:
            return "a collective cannot have a kernel of its own"
        return None if self.stub.rule else "a kernel needs a shape rule, which sizes its results"


class Package(NamedTuple):
    bindings: list[Binding]
    functors: list[FunctorOp]
    declared_kernels: list[Binding]
    """The operators that `kernels.h` declares."""


def package_of(module: ModuleOp, host: str) -> Package:
    """All the stubs and functors of a module on which `--select-kernels` has run."""
    report, ops = Report(), [*top_level(module)]
    siblings = {op.payload.data.op_name: op for op in ops if isinstance(op, OperatorOp)}
    stubs = [op for op in ops if isinstance(op, pyboost.StubOp)]
    uses = Counter(stub.function for stub in stubs)
    bindings = [Binding(s.function if uses[s.function] == 1 else s.operator, s) for s in stubs]
    for binding in bindings:
        if binding.has_kernel and (sibling := siblings.get(binding.stub.operator)):
            binding.result_names = [result.name for result in sibling.payload.data.results]
            binding.gradient = sibling.gradient if sibling.gradient.blocks else None
        if obstacle := binding.obstacle(host):
            message = f"{host} cannot run '{binding.name}': {obstacle}"
            report.error(location_of(binding.stub), message)
    report.raise_errors()
    functors = [op for op in ops if isinstance(op, FunctorOp)]
    return Package(bindings, functors, [each for each in bindings if each.has_kernel])
