"""Spells the body of a composite as a function that calls stubs."""

from typing import Any

from xdsl.ir import Operation, Region

from opdialect.backends.python.regions import ArrayRegionWriter, region_function
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc.types import Form
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema
from opdialect.rules.code import Code


def write_body(module: ModuleSource, wanted: str, region: Region) -> str:
    """Adds the function to the module, and returns its name.

    It takes the stubs that it calls, by their names in the IR, and then the kernel's arguments.
    """
    with region_function(module, wanted, region) as (function, name, (calls, *parameters)):
        writer = _BodyWriter(function, calls)
        results = [each.text for each in writer.write(region, parameters, parameters)]
        assert region.block.last_op is not None
        for at, type in enumerate(region.block.last_op.operand_types):
            if Form.of(type).depth:
                results[at] = module.call("arrays.as_list", results[at])
        function.add(*writer.lines)
        function.wrapped_tuple("return ", results)
    return name


def body_options(schema: Schema) -> dict[str, Any]:
    """The fields of `runtime.dispatch.Body` beside its function."""
    definition = schema.definition
    has_promises = schema.own_rule or any(each.dtypes or each.ranks for each in definition.results)
    return {
        "tensors": tuple(
            tuple(port.kind is Kind.TENSOR for port in ports)
            for ports in (definition.arguments, definition.results)
        ),
        "gives_gradient": definition.differentiable and not schema.has_own_gradient,
        "is_checked": bool(has_promises) and not schema.is_built_in,
        "is_random": schema.differs_each_time,
    }


class _BodyWriter(ArrayRegionWriter):
    def __init__(self, function: FunctionSource, calls: str) -> None:
        super().__init__(function)
        self._calls = calls

    def write_op(self, op: Operation, operands: list[Code]) -> None:
        if not isinstance(op, ApplyOp):
            return super().write_op(op, operands)
        call = f"{self._calls}[{op.operator!r}]({', '.join(map(str, operands))})"
        names = self.name_all(op.results)
        self.lines.append(f"{', '.join(names)} = {call}" if names else call)
        for name, type in zip(names, op.result_types, strict=True):
            if Form.of(type).depth:
                # A stub's lists of tensors are lists, and a region's are tuples.
                self.lines.append(f"{name} = {self.refer('arrays.as_tuple')}({name})")
        return None
