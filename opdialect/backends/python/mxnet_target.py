"""Tensors as MXNet's handles, and kernels as the operators of its library."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.backends.python.target import NOTHING, Spelling
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import ABSENT
from opdialect.model.python_text import python_tuple


class MXNetTarget:
    def __init__(self, module: ModuleSource) -> None:
        self.module = module

    def annotation(self) -> str:
        return self.module.refer("NDArray")

    def list_annotation(self) -> str:
        """As in MXNet's own bindings, a list of one result is that result."""
        return f"{self.annotation()} | {self.module.refer('list')}[{self.annotation()}]"

    def convert(self, function: FunctionSource, op: pyboost.ConvertOp, name: str) -> Spelling:
        keyword = repr(op.argument.keyword)
        if Form.of(op.results[0].type).depth:
            return Spelling([f"{name} = {self.module.call('mxnet.tensors', keyword, name)}"])
        statement = f"{name} = {self.module.call('mxnet.tensor', keyword, name)}"
        return Spelling([statement], [self.module.has_type(name, "NDArray")])

    def check(self, op: pyboost.CheckOp, name: str) -> Spelling:
        keyword = repr(op.argument.keyword)
        check = self.module.call("mxnet.check", keyword, name, dtypes=op.dtypes, ranks=op.ranks)
        return Spelling([check])

    def promote(self, op: pyboost.PromoteOp, names: Sequence[str]) -> Spelling:
        """MXNet refuses mixed dtypes itself."""
        return NOTHING

    def writable(self, keyword: str, value: SSAValue, name: str, always: bool) -> Spelling:
        """Many writes depend on parameters, so a read-only array is refused only if it changes."""
        return NOTHING

    def dispatch(
        self,
        function: FunctionSource,
        op: pyboost.DispatchOp,
        entry: str,
        arguments: Sequence[str],
        results: Sequence[str],
        written: Sequence[str | None],
    ) -> None:
        stub = op.parent_op()
        assert isinstance(stub, pyboost.StubOp)
        written_positions = stub.record.written if stub.record else ()
        module, inputs, values, defaults = self.module, [], [], []
        written_inputs: list[str] = []
        for at, name in enumerate(arguments):
            argument, form = pyboost.argument_of(op, at), Form.of(op.operands[at].type)
            if form.element == TENSOR:
                handles = module.call("mxnet.handles", name) if form.depth else f"{name}.handle"
                inputs.append(
                    f"(b'' if {name} is None else {handles})" if form.optional else handles
                )
                if argument.position in written_positions:
                    written_inputs.append(inputs[-1])
            else:
                values.append(name)
                default = "..." if argument.default is ABSENT else module.literal(argument.default)
                defaults.append(f"{argument.keyword!r}: {default}")
        parameters = f"{{{', '.join(defaults)}}}"
        made = module.call("mxnet.operator", repr(op.callee), parameters, count=op.count or ())
        operator = module.constant(f"_{op.callee}_operator", made)
        assignment = f"{', '.join(results)} = " if results else ""
        parts = [" + ".join(inputs) or "b''"]
        if values:
            parts.append(python_tuple(values))
        if written_inputs:
            parts.append(f"written={' + '.join(written_inputs)}")
        function.wrapped(f"{assignment}{operator}.invoke(", parts, ")")

    def write_back(self, function: FunctionSource, keyword: str, given: str, name: str) -> None:
        with function.block(f"if {given} is not {name}:"):
            function.add(self.module.call("mxnet.write_back", repr(keyword), given, name))
