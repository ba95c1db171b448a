"""An operator's regions as functions, and the built-in operators that they call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.backends.torch.arguments import ArgumentWriter
from opdialect.backends.torch.regions import GradientWriter, SymbolicWriter, runtime
from opdialect.backends.torch.twins import TWINS, Twin
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.model.python_text import python_identifiers, python_tuple
from opdialect.operators.operator import Schema


class Written(NamedTuple):
    function: FunctionSource
    name: str
    parameters: list[str]
    """Those for the operator's arguments."""
    others: list[str]


def parameter_names(definition: Definition) -> list[str]:
    return python_identifiers(argument.name for argument in definition.arguments)


@contextmanager
def function_of(
    module: ModuleSource,
    definition: Definition,
    role: str,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    defaults: Sequence[str] = (),
) -> Iterator[Written]:
    """Adds a function of the operator's arguments, and of others `before` and `after` them."""
    name, function = module.scope.claim(f"_{definition.symbol}_{role}"), FunctionSource(module, ())
    parameters = [*map(function.scope.claim, parameter_names(definition))]
    others = [*map(function.scope.claim, [*before, *after])]
    declared = [*others[: len(before)], *parameters, *others[len(before) :]]
    for at, default in enumerate(defaults, len(declared) - len(defaults)):
        declared[at] += f"={default}"
    function.wrapped(f"def {name}(", declared, "):")
    with function.block():
        yield Written(function, name, parameters, others)
    module.sections.append(function.lines)


class RegionFunctions:
    """A function that computes takes the device first, for tensors that it makes from nothing."""

    def __init__(self, module: ModuleSource, calls: str, variable: Callable[[Schema], str]) -> None:
        """`variable` gives the global that holds a built-in operator's `Operator`."""
        self._module = module
        self._calls = calls
        self._variable = variable
        self._built_ins: dict[Schema, str | None] = {}

    def rule(self, schema: Schema) -> str | None:
        if schema.rule is None:
            return None
        definition = schema.definition
        with function_of(self._module, definition, "rule") as written:
            writer, names = SymbolicWriter(written.function), [x.name for x in definition.arguments]
            results = [code.text for code in writer.write(schema.rule, written.parameters, names)]
            written.function.add(*writer.lines, f"return {python_tuple(results)}")
        return written.name

    def body(self, schema: Schema) -> str | None:
        if schema.is_built_in:
            return self._built_in(schema)
        if schema.body is None:
            return None
        with function_of(self._module, schema.definition, "body", ["device"]) as written:
            self._write_body(schema, written)
        return written.name

    def gradient(self, schema: Schema) -> tuple[str, tuple[int, ...]]:
        """Also gives the positions of the tensors that it reads, among arguments and results."""
        region, definition = schema.gradient, schema.definition
        assert region is not None
        count, values = len(definition.tensor_results), region.block.args
        after = ["out"] * count + ["dout"] * count
        with function_of(self._module, definition, "gradient", ["needed"], after) as written:
            function, (needed, *rest) = written.function, written.others
            device = function.scope.claim("device")
            if count and values[-count].type == TENSOR:
                function.add(f"{device} = {rest[count]}.device")
            else:
                device_of = runtime(self._module, "steps.device_of")
                function.add(f"{device} = {device_of}({python_tuple(rest[count:])})")
            caller = partial(self._call, schema, device)
            writer = GradientWriter(function, caller, region.block, needed)
            parameters = [*written.parameters, *rest]
            results = [code.text for code in writer.write(region, parameters, parameters)]
            function.add(*writer.lines, f"return {python_tuple(results)}")
        kept = enumerate(values[: len(values) - count])
        saved = [at for at, each in kept if each.first_use and Form.of(each.type).element == TENSOR]
        return written.name, tuple(saved)

    def _write_body(self, schema: Schema, written: Written, detach: bool = False) -> None:
        body, function = schema.body, written.function
        assert body is not None
        writer = SymbolicWriter(function, partial(self._call, schema, written.others[0]))
        names = [argument.name for argument in schema.definition.arguments]
        results = [code.text for code in writer.write(body, written.parameters, names)]
        for at, result in enumerate(schema.definition.results):
            if detach and result.inplace is None:
                results[at] = f"{runtime(self._module, 'steps.detached')}({results[at]})"
            if result.depth:
                results[at] = f"{runtime(self._module, 'steps.as_list')}({results[at]})"
        function.add(*writer.lines)
        function.wrapped_tuple("return ", results)

    def _call(self, caller: Schema, device: str, operator: str, operands: Sequence[str]) -> str:
        callee, listed = caller.callee(operator), ", ".join(operands)
        if not callee.is_built_in:
            call = f"{self._calls}[{operator!r}]({listed})"
        elif (function := self._built_in(callee)) is None:
            call = f"{self._variable(callee)}.call({listed})"
        else:
            return f"{function}({', '.join([device, *operands])})"
        if any(argument.is_operand for argument in callee.definition.arguments):
            return call
        return f"{runtime(self._module, 'steps.moved')}({call}, {device})"

    def _built_in(self, schema: Schema) -> str | None:
        """The function that computes it with PyTorch's own operators, if one can."""
        if schema not in self._built_ins:
            twin = TWINS.get(schema.definition.op_name)
            can_be_written = twin is not None or schema.is_composite
            self._built_ins[schema] = self._write_built_in(schema, twin) if can_be_written else None
        return self._built_ins[schema]

    def _write_built_in(self, schema: Schema, twin: Twin | None) -> str:
        definition = schema.definition
        with function_of(self._module, definition, "in_torch", ["device"]) as written:
            arguments = ArgumentWriter(written.function, definition, written.parameters)
            arguments.write_conversions(bool(twin and twin.takes_numbers), written.others[0])
            if twin is None:
                self._write_body(schema, written, detach=not definition.differentiable)
            else:
                operands = [*(written.others if twin.takes_device else ()), *written.parameters]
                written.function.wrapped(f"return {self._spelled(twin)}(", operands, ")")
        return written.name

    def _spelled(self, twin: Twin) -> str:
        if twin.is_pytorchs:
            return self._module.refer(twin.name, "torch")
        return runtime(self._module, f"twins.{twin.name}")
