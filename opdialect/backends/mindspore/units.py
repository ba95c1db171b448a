"""What the files of a package need to know of each stub."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.ir import Region

from opdialect.backends.mindspore import cpp
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp, FunctorOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.model.kinds import Kind


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    form: Form
    written: bool


@dataclass
class Unit:
    """One operator of a package."""

    name: str
    """Its function's, and unique in the package."""
    stub: pyboost.StubOp
    has_kernel: bool
    """Whether it runs the user's kernel, and not the wheel's operator of its name."""
    result_names: Sequence[str] = ()
    gradient: Region | None = None
    wheel_parameters: Sequence[str] | None = None
    """The C++ types that the wheel's function takes, where a wheel has been read."""

    @property
    def identifier(self) -> str:
        return cpp.identifier(self.name)

    @cached_property
    def _steps(self) -> Mapping[type, list]:
        steps: dict[type, list] = {}
        for op in self.stub.body.ops:
            steps.setdefault(type(op), []).append(op)
        return steps

    @property
    def dispatch(self) -> pyboost.DispatchOp:
        return self._steps[pyboost.DispatchOp][0]

    @property
    def record(self) -> pyboost.RecordOp | None:
        return self._steps.get(pyboost.RecordOp, [None])[0]

    @property
    def calc(self) -> CalcOp | None:
        return self._steps.get(CalcOp, [None])[0]

    @cached_property
    def parameters(self) -> list[Parameter]:
        converts = {op.argument: op for op in self._steps.get(pyboost.ConvertOp, ())}
        written = self.record.written if self.record else ()
        return [
            Parameter(
                op.keyword,
                Kind(converts[op].kind) if op in converts else Kind.ANY,
                Form.of(converts.get(op, op).results[0].type),
                op.position in written,
            )
            for op in self._steps.get(pyboost.ArgumentOp, ())
        ]

    @cached_property
    def results(self) -> list[Form]:
        """Without a collective's handle."""
        types = self.dispatch.result_types
        return [*map(Form.of, types[: len(types) - self.dispatch.collective])]

    @property
    def inplace(self) -> Sequence[int | None]:
        """For each result, the position of the argument that it is."""
        return (self.record and self.record.inplace) or [None] * len(self.results)

    def type_obstacle(self) -> str | None:
        """Why its signature has no C++ form, if it has none."""
        if target := self.dispatch.target:
            return f"it runs on {target}"
        for parameter in self.parameters:
            if parameter.kind in (Kind.VALUE, Kind.ANY):
                return f"the argument '{parameter.name}' has no type that MindSpore can pass"
            if parameter.form.depth > 1 and (parameter.kind is Kind.TENSOR or not self.has_kernel):
                return f"the argument '{parameter.name}' is a list of lists"
        if any(form.element != TENSOR or form.depth > 1 for form in self.results):
            return "one of its results is no tensor"
        return None

    def obstacle(self) -> str | None:
        """Why MindSpore cannot run it, if it cannot."""
        if obstacle := self.type_obstacle():
            return obstacle
        if not self.has_kernel:
            is_mixed = len(self.results) > 1 and any(form.depth for form in self.results)
            return "it has no shape rule" if is_mixed or not self.results else None
        if self.dispatch.collective:
            return "a collective cannot have a kernel of its own"
        return None if self.calc else "a kernel needs a shape rule, which sizes its results"


@dataclass
class Package:
    units: list[Unit]
    functors: list[FunctorOp]
    declared_kernels: list[Unit]
    """The operators that `kernels.h` declares."""
    callees: Mapping[str, Definition] = field(default_factory=dict[str, Definition])
    """The built-in operators that gradient rules call, by their names in the IR."""
    tensor_methods: bool = False
