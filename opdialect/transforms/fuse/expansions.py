"""What a composite does for given arguments, as a pattern that leaves nothing open.

The pattern is read from the very operations that `--decompose` would write for the call. Where it
fits, the call is therefore known to compute what the program did.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from opdialect.dialects.shapecalc.regions import CalcOp, CheckOp, RequireOp
from opdialect.model.errors import OperatorError
from opdialect.model.sizes import Size
from opdialect.operators.aliasing import written_operands
from opdialect.operators.operations import is_tensor_cast
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.operators.tensor_types import spec_of
from opdialect.rules.analysis import Origins
from opdialect.rules.interpreter import Interpreter
from opdialect.rules.residual import CannotSpecialize
from opdialect.transforms.fuse.calls import CallReader, Given, Scalar
from opdialect.transforms.fuse.effects import is_check
from opdialect.transforms.fuse.formulas import leaves_of
from opdialect.transforms.fuse.misses import Miss
from opdialect.transforms.fuse.outlines import sees_through
from opdialect.transforms.fuse.patterns import (
    Application,
    Choice,
    Members,
    Node,
    Parameter,
    Pattern,
    Result,
    options_of,
)
from opdialect.transforms.programs import Program
from opdialect.transforms.staging.expanding import Expander


@dataclass
class Expansion:
    """Its parameters are the positions in `values_among` the arguments."""

    pattern: Pattern
    operands: Sequence[int]
    """Those of the call, as such positions."""
    attributes: dict[str, Attribute]
    result_types: Sequence[Attribute]


def values_among(arguments: Sequence[Any]) -> list[SSAValue]:
    found: list[SSAValue] = []
    for argument in arguments:
        if isinstance(argument, SSAValue):
            found.append(argument)
        elif isinstance(argument, tuple):
            found += [member for member in argument if isinstance(member, SSAValue)]
    return found


class Expansions:
    """Expands once for all the calls that agree in everything that a body can see."""

    def __init__(self, program: Program, reader: CallReader) -> None:
        self._program = program
        self._reader = reader
        self._expander = Expander(program)
        self._made: dict[Hashable, Expansion | str] = {}
        """An expansion, or why there is none."""

    def of(self, schema: Schema, body: Region, arguments: Sequence[Any]) -> Expansion:
        values = values_among(arguments)
        repeats = tuple(map(values.index, values))
        key = (body, repeats, *map(self._key, arguments))
        if (made := self._made.get(key)) is None:
            scratch = _Scratch(self._program, self._reader, self._expander)
            try:
                made = scratch.expansion(schema, body, arguments)
            except Miss as miss:
                made = miss.reason
            finally:
                scratch.discard()
            if not scratch.has_unnamed_sizes:
                self._made[key] = made
        if isinstance(made, str):
            raise Miss(made)
        return made

    def _key(self, argument: Any) -> Hashable:
        """Numbers are keyed by their text, because 1, 1.0 and True are equal."""
        if isinstance(argument, tuple):
            return tuple(map(self._key, argument))
        if not isinstance(argument, SSAValue):
            return repr(argument)
        given = self._reader.operand(argument)
        if isinstance(given, Scalar):
            return argument.type, given.value, repr(given.value)
        return spec_of(argument.type)


class _Scratch:
    """A block outside the program, in which one call is expanded."""

    def __init__(self, program: Program, reader: CallReader, expander: Expander) -> None:
        self.has_unnamed_sizes = False
        """Whether the pattern has sizes that only this one call's tensors are known to have."""
        self._program = program
        self._reader = reader
        self._expander = expander
        self._block = Block()
        self._region = Region(self._block)
        self._nodes: dict[SSAValue, Node] = {}

    def discard(self) -> None:
        self._region.drop_all_references()

    def expansion(self, schema: Schema, body: Region, arguments: Sequence[Any]) -> Expansion:
        values = values_among(arguments)
        self._program.evaluate_definitions(values)
        names = [
            declared.name
            for declared, given in zip(schema.definition.arguments, arguments, strict=True)
            for _ in values_among([given])
        ]
        for at, (value, name) in enumerate(zip(values, names, strict=True)):
            self._nodes.setdefault(value, Parameter(at, name, is_tensor=True))
        try:
            use = schema.build(arguments, value_of=self._program.value_of)
        except OperatorError as error:
            raise Miss(f"it would refuse the call: {error}") from None
        self._block.add_op(use)
        if problems := schema.verifier.problems(use):
            raise Miss(f"it would refuse the call: {problems[0]}")
        operands = [*map(values.index, use.operands)]
        pattern = Pattern(self._expanded(use, body))
        return Expansion(pattern, operands, dict(use.attributes), use.result_types)

    def _expanded(self, use: OperatorUse, body: Region) -> list[Node]:
        """A node for each result of `use`."""
        last = self._block.last_op
        assert last is not None
        try:
            results = self._expander.expand_body(
                use, Builder(InsertPoint.at_end(self._block)), body
            )
        except (OperatorError, CannotSpecialize) as error:
            raise Miss(f"its body does not apply to these arguments: {error}") from None
        written = [*_operations_after(last)]
        final_write = _final_write(use, results)
        for op in written:
            if isinstance(op, scf.IfOp):
                raise Miss("only a run tells which branch its body takes")
            if isinstance(op, CheckOp):
                raise Miss("only a run tells whether the arguments have types that it allows")
            if isinstance(op, OperatorUse) and op is not final_write and _has_effects(op):
                raise Miss(f"its body calls '{op.name}', which has effects")
        self._refuse_new_checks(written)
        for op in written:
            if isinstance(op, OperatorUse):
                self._nodes.update(zip(op.results, self._results_of(op), strict=True))
            elif is_tensor_cast(op):
                self._nodes[op.results[0]] = self._nodes[op.operands[0]]
        return [self._node(self._reader.operand(result)) for result in results]

    def _results_of(self, op: OperatorUse) -> Sequence[Node]:
        arguments = [*map(self._node, self._reader.arguments_of(op))]
        reads_tensors = any(map(_reads_tensors, arguments))
        call = Application(type(op), arguments, op.result_types, reads_tensors)
        results = [Result(call, index) for index in range(len(op.results))]
        if not sees_through(op.SCHEMA):
            return results
        assert op.SCHEMA.own_body is not None
        try:
            inlined = self._expanded(op, op.SCHEMA.own_body)
        except Miss:
            return results
        return [Choice([result, each]) for result, each in zip(results, inlined, strict=True)]

    def _node(self, given: Given) -> Node:
        if isinstance(given, tuple):
            return Members([self._nodes[member] for member in given])
        if not isinstance(given, Scalar):
            return self._nodes[given]
        sizes = [leaf for leaf in leaves_of(given.value) if isinstance(leaf, Size)]
        self.has_unnamed_sizes |= any(size.name is None for size in sizes)
        return given

    def _refuse_new_checks(self, written: Sequence[Operation]) -> None:
        """The call must accept every run that the operators of its body accept."""
        checks = [op for op in written if isinstance(op, CalcOp) and is_check(op)]
        if not checks:
            return
        program, known = self._program, self._program.value_of
        interpreter = Interpreter(Origins(self._region, ()))
        program.evaluate_definitions([operand for op in written for operand in op.operands])
        try:
            for op in written:
                if isinstance(op, OperatorUse) and (rule := op.SCHEMA.rule) is not None:
                    # What the rule checks is a fact from here on.
                    calls, given = op.SCHEMA.calls, program.arguments_of(op.SCHEMA, op)
                    prepared = calls.inference.prepare(calls.argument_values(given, known))
                    interpreter.run(rule.block, prepared)
            assumed = interpreter.open_checks
            for check in checks:
                interpreter.run(check.body.block, [*map(known, check.operands)])
                if interpreter.open_checks > assumed:
                    messages = (op.message for op in check.walk() if isinstance(op, RequireOp))
                    raise Miss(f'it makes a check that some runs might fail: "{next(messages)}"')
        except OperatorError as error:
            raise Miss(f"it would refuse the call: {error}") from None


def _operations_after(op: Operation) -> Iterator[Operation]:
    while (following := op.next_op) is not None:
        yield (op := following)


def _final_write(use: OperatorUse, results: Sequence[SSAValue]) -> Operation | None:
    """The built-in operator that gives the one result of an in-place composite."""
    if not use.SCHEMA.definition.writes_arguments or len(results) != 1:
        return None
    last = results[0].owner
    is_plain_write = (
        isinstance(last, OperatorUse)
        and last.SCHEMA.is_built_in
        and not last.SCHEMA.differs_each_time
    )
    return last if is_plain_write else None  # pyright: ignore[reportReturnType]


def _has_effects(op: OperatorUse) -> bool:
    schema = op.SCHEMA
    is_pure = not (schema.is_plain or schema.has_hidden_effects or schema.differs_each_time)
    return not is_pure or bool(written_operands(schema, op))


def _reads_tensors(node: Node) -> bool:
    for option in options_of(node):
        if isinstance(option, Members) and any(map(_reads_tensors, option.members)):
            return True
        if isinstance(option, Parameter) or (
            isinstance(option, Result) and option.call.reads_tensors
        ):
            return True
    return False
