"""Spells the functions of a program, one statement for each operation."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property, singledispatchmethod
from typing import Any

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.backends.python.constants import dense_constant, element_dtype
from opdialect.backends.python.direct_calls import CalleeTable, blaming
from opdialect.backends.python.regions import write_region, write_value
from opdialect.backends.python.size_checks import SizeChecks
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.backends.python.variables import Variables, last_uses
from opdialect.diagnostics import DiagnosticError, Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.direct import DIRECT, REQUIRES, converted_arguments
from opdialect.dialects.shapecalc import bridges, regions, values
from opdialect.model.dtypes import FLOATS
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_tuple
from opdialect.operators.aliasing import Aliases
from opdialect.operators.analysis.claims import Claims
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.attributes import value_of
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import is_tensor_cast, program_operations
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.operators.tensor_types import scalar_class, spec_of
from opdialect.runtime.numpy.arith import FUNCTIONS


@dataclass(frozen=True)
class Callee:
    """A stub, as a program calls it."""

    name: str
    parameters: Sequence[str]
    schema: Schema | None
    entry: str | None = None
    """The name of its `Entry`, if the module defines the stub."""


@dataclass(frozen=True)
class Symbols:
    """What a program's functions can refer to."""

    functions: Mapping[str, str]
    stubs: Mapping[str, Callee]
    functors: FunctorRegistry
    called: Set[str]
    """The symbols of the functions that the program itself calls."""
    library_stubs: Mapping[Schema, Callee]
    """For the uses that are not lowered. See `in_process`."""
    direct: CalleeTable

    def schema_of(self, op: Operation) -> Schema | None:
        if not isinstance(op, pyboost.CallOp):
            return op.SCHEMA if isinstance(op, OperatorUse) else None
        callee = self.stubs.get(op.callee.root_reference.data)
        return callee.schema if callee else None

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.schema_of, self.functors, skipped=self._is_cheaper_to_check)

    def _is_cheaper_to_check(self, op: Operation) -> bool:
        """Without ranks, the rule of a body takes as long as thousands of checks of a dtype."""
        specs = filter(None, map(spec_of, op.result_types))
        return self.schema_of(op) in self.library_stubs and all(s.shape is None for s in specs)


def _are_several_tensors(types: Iterable[Attribute]) -> bool:
    return sum(spec_of(type) is not None for type in types) > 1


class FunctionWriter:
    def __init__(self, module: ModuleSource, symbols: Symbols, report: Report) -> None:
        self.module = module
        self.symbols = symbols
        self.report = report
        self.function = FunctionSource(module, ())
        self.variables = Variables(self.function)
        self.origins: dict[int, Operation] = {}
        """The operation that each line was written for, by its offset from the `def`."""
        self._dying: list[SSAValue] = []

    def write(self, op: func.FuncOp) -> None:
        if len(op.body.blocks) > 1:
            raise error_at(location_of(op), "the python target takes functions of one block")
        function, arguments = self.function, op.body.block.args
        # An importer ends a name such as `input_1` with a hyphen, to keep xDSL from renumbering it.
        hints = [(each.name_hint or f"arg{each.index}").removesuffix("-") for each in arguments]
        names = [*map(function.scope.claim, hints)]
        self.variables.text.update(zip(arguments, names, strict=True))
        parameters = map("{}: {}".format, names, map(self._annotation, op.body.block.arg_types))
        results = [*map(self._annotation, op.function_type.outputs)]
        self._aliases = Aliases(op, self.symbols.schema_of)
        self._is_specialized = REQUIRES in op.attributes
        self._claims = {
            each: [] if self._is_direct(each) else self.symbols.claims.of(each)
            for each in program_operations(op)
        }
        self._checks = SizeChecks(function)
        # CSE and --differentiate share results. The program's own calls may rely on sharing.
        is_called = op.sym_name.data in self.symbols.called
        if is_called and _are_several_tensors(op.function_type.outputs):
            function.add(f"@{self.module.refer('programs.results_apart')}")
        function.signature(self.symbols.functions[op.sym_name.data], [*parameters], results)
        with function.block():
            self._write_entry(op, names)
            returned = self._write_block(op.body.block)
            if _are_several_tensors(op.function_type.outputs) and not is_called:
                function.wrapped(f"return {self.module.refer('programs.apart')}(", returned, ")")
            else:
                function.wrapped_tuple("return ", returned)
        self.module.sections.append(function.lines)

    def _write_entry(self, op: func.FuncOp, names: Sequence[str]) -> None:
        has_claims = any(self._claims.values())
        if not self._is_specialized:
            self._checks.write_entry(op, names, has_claims)
            return
        self._callees, self._operator = map(self.function.scope.claim, ("call", "operator"))
        choice = f"{self._callees} = {self.symbols.direct.name}"
        self._checks.write_quick_entry(
            op, names, has_claims, f"{choice}.kernels", f"{choice}.stubs"
        )

    def _annotation(self, type: Attribute) -> str:
        if spec_of(type):
            return self.module.refer("ndarray")
        cls = scalar_class(type)
        return self.module.refer(cls.__name__ if cls else "Any")

    def _write_block(self, block: Block) -> list[str]:
        """Writes all but the terminator, and returns its operands."""
        dying = last_uses(block)
        *body, terminator = block.ops
        # Direct calls in a row share one `try`, which keeps the text short.
        shared_try, is_open = ExitStack(), False
        for op in body:
            if not self._needs_no_line(op) and is_open != self._is_direct(op):
                shared_try.close()
                is_open = self._is_direct(op)
                if is_open:
                    shared_try.enter_context(blaming(self.function, self._operator))
            self._write_statement(op, dying.get(op, []))
        shared_try.close()
        self._write_claims(terminator)
        return self.variables.read(terminator.operands)

    def _is_direct(self, op: Operation) -> bool:
        return self._is_specialized and DIRECT in op.attributes and type(op) is pyboost.CallOp

    def _needs_no_line(self, op: Operation) -> bool:
        if not isinstance(op, arith.ConstantOp):
            return isinstance(op, values.ConstantOp)
        is_own = op.result in self._aliases.written or op.result in self._aliases.escaping
        return isinstance(op.value, IntegerAttr | FloatAttr) or not is_own

    def _write_statement(self, op: Operation, dying: list[SSAValue]) -> None:
        start, self._dying = len(self.function.lines), dying
        try:
            self._write_op(op)
            self._write_claims(op)
        except DiagnosticError as error:
            self.report.diagnostics += error.diagnostics
            self.variables.define(op.results)
        self.variables.release(dying)
        self.variables.release(result for result in op.results if not result.first_use)
        for line in range(start, len(self.function.lines)):
            self.origins.setdefault(line, op)

    def _write_claims(self, op: Operation) -> None:
        for value, declared, _ in self._claims[op]:
            # An explicit check speaks for the operation that made its tensor.
            is_explicit = isinstance(op, regions.CheckOp)
            origin = value.owner if is_explicit and isinstance(value.owner, Operation) else op
            schema = self.symbols.schema_of(origin)
            subject = schema.definition.name if schema else origin.name
            self._checks.write_claim(subject, self.variables.text[value], declared)

    def _assign(self, op: Operation, expression: str) -> None:
        targets = ", ".join(self._result_names(op))
        self.function.add(f"{targets} = {expression}" if targets else expression)

    def _result_names(self, op: Operation) -> list[str]:
        """For a single statement, whose results can take over the variables of dying operands."""
        self.variables.release(self._dying)
        return self.variables.define(op.results)

    def _move(self, targets: Sequence[str], sources: Sequence[str]) -> None:
        if targets and [*targets] != [*sources]:
            self.function.add(f"{', '.join(targets)} = {', '.join(sources)}")

    @singledispatchmethod
    def _write_op(self, op: Operation) -> None:
        operands = self.variables.read(op.operands)
        dialect, _, name = op.name.partition(".")
        if isinstance(op, arith.CmpiOp | arith.CmpfOp):
            is_int = isinstance(op, arith.CmpiOp)
            known = arith.CMPI_COMPARISON_OPERATIONS if is_int else arith.CMPF_COMPARISON_OPERATIONS
            name += f" {known[op.predicate.value.data]}"
        if dialect in ("arith", "math") and name in FUNCTIONS:
            dtypes = [element_dtype(op, each[0].type) for each in (op.operands, op.results)]
            self._assign(
                op, self.module.call("arith.compute", *map(repr, (name, *dtypes)), *operands)
            )
        elif is_tensor_cast(op):
            self._assign(op, operands[0])
        elif op.name == "tensor.extract":
            self._assign(op, self.module.call("programs.extract", *operands))
        elif op.name == "tensor.dim":
            self._assign(op, self.module.call("checked.item", "{}.shape, {}, ''".format(*operands)))
        else:
            raise error_at(location_of(op), f"the python target cannot run '{op.name}'")

    @_write_op.register
    def _(self, op: arith.SelectOp) -> None:
        self._assign(op, self.module.call("arith.select", *self.variables.read(op.operands)))

    @_write_op.register
    def _(self, op: arith.ConstantOp) -> None:
        if isinstance(op.value, IntegerAttr | FloatAttr):
            self.variables.text[op.result] = self.module.literal(value_of(op.value))
        elif not self._needs_no_line(op):
            self._assign(op, f"{dense_constant(self.module, op, op.value)}.copy()")
        else:
            self.variables.text[op.result] = dense_constant(self.module, op, op.value)

    @_write_op.register
    def _(self, op: values.ConstantOp) -> None:
        self.variables.text[op.results[0]] = self.module.literal(op.value)

    @_write_op.register
    def _(self, op: values.ValueOp | regions.RequireOp) -> None:
        if expression := write_value(self.function, op, self.variables.read(op.operands)):
            self._assign(op, expression)

    @_write_op.register
    def _(self, op: bridges.FromTensorOp) -> None:
        arguments = (*self.variables.read(op.operands), repr(op.dtype), op.is_list)
        self._assign(op, self.module.call("programs.from_tensor", *arguments))

    @_write_op.register
    def _(self, op: bridges.ToTensorOp) -> None:
        (numbers,) = self.variables.read(op.operands)
        self._assign(op, self.module.call("programs.to_tensor", numbers, repr(op.dtype)))

    @_write_op.register
    def _(self, op: regions.BindOp) -> None:
        if not self.symbols.claims.binds.proves(op):
            self.function.add(self.module.call("programs.bind", *self.variables.read(op.operands)))

    @_write_op.register
    def _(self, op: regions.CheckOp) -> None:
        """It is a claim and nothing else."""

    @_write_op.register
    def _(self, op: regions.CalcOp) -> None:
        region, operands = self.symbols.functors.region_of(op), self.variables.read(op.operands)
        with self.function.naming_errors(op.subject) if op.subject else nullcontext():
            names = regions.argument_names(region)
            if results := write_region(self.function, region, operands, names):
                self._assign(op, ", ".join(results))

    @_write_op.register
    def _(self, op: func.CallOp) -> None:
        symbol = op.callee.string_value()
        if symbol not in self.symbols.functions:
            raise error_at(location_of(op), f"'{symbol}' has no body, so Python cannot call it")
        operands = ", ".join(self.variables.read(op.operands))
        sharing = ".__wrapped__" if _are_several_tensors(op.result_types) else ""
        self._assign(op, f"{self.symbols.functions[symbol]}{sharing}({operands})")

    def _callee(self, op: pyboost.CallOp) -> tuple[Callee, Schema]:
        symbol = op.callee.root_reference.data
        callee = self.symbols.stubs.get(symbol)
        if callee is None or callee.schema is None:
            raise error_at(location_of(op), f"'{symbol}' is the stub of no known operator")
        if target := callee.schema.definition.target:
            raise error_at(location_of(op), f"programs run on NumPy, but '{symbol}' is {target}'s")
        return callee, callee.schema

    @_write_op.register
    def _(self, op: pyboost.CallOp) -> None:
        write = self._write_direct_call if self._is_direct(op) else self._write_call
        write(op, *self._callee(op))

    @_write_op.register
    def _(self, op: OperatorUse) -> None:
        if op.SCHEMA not in self.symbols.library_stubs:
            raise error_at(location_of(op), f"'{op.name}' has no stub, so Python cannot call it")
        self._write_call(op, self.symbols.library_stubs[op.SCHEMA], op.SCHEMA)

    def _write_call(self, op: Operation, callee: Callee, schema: Schema) -> None:
        arguments, is_positional = [], True
        given = zip(schema.definition.arguments, schema.arguments_of(op), strict=True)
        for parameter, (argument, value) in zip(callee.parameters, given, strict=True):
            text = self._argument(value)
            if not argument.required and text == self._argument(argument.default):
                is_positional = False
            else:
                is_positional &= argument.required or argument.is_operand
                arguments.append(text if is_positional else f"{parameter}={text}")
        self._result_names(op)
        targets, lists = [], []
        for entry in schema.form.results_of(op):
            if isinstance(entry, SSAValue):
                targets.append(self.variables.text[entry])
            else:
                targets.append(self.function.temporary())
                lists += [] if entry is None else [(targets[-1], self.variables.read(entry))]
        if schema.definition.effects.collective:
            targets.append(self.function.scope.claim("handle"))
        assignment = f"{', '.join(targets)} = " if targets else ""
        self.function.wrapped(f"{assignment}{callee.name}(", arguments, ")")
        for name, members in lists:
            counted = self.module.call("programs.members", repr(callee.name), name, len(members))
            self.function.add(f"[{', '.join(members)}] = {counted}")

    def _write_direct_call(self, op: Operation, callee: Callee, schema: Schema) -> None:
        table, converted = self.symbols.direct, converted_arguments(op)
        arguments: list[str] = []
        numbers: dict[str, tuple[str, str]] = {}
        given = zip(schema.definition.arguments, schema.arguments_of(op), strict=True)
        for parameter, (argument, value) in zip(callee.parameters, given, strict=True):
            if argument.kind is Kind.TENSOR and argument.name in converted:
                literal = self._argument(value)
                arguments.append(table.number(literal, str(converted[argument.name])))
                numbers[parameter] = literal, arguments[-1]
            else:
                arguments.append(self._argument(converted.get(argument.name, value)))
        assert callee.entry is not None
        dtypes = [spec.dtype for spec in map(spec_of, op.operand_types) if spec]
        name = table.callee(
            callee.name,
            callee.entry,
            callee.parameters,
            numbers,
            takes_floats=bool(dtypes) and all(dtype in FLOATS for dtype in dtypes),
            gives_scalar=not shape_of(op.results[0].type),
        )
        self._result_names(op)
        targets = ", ".join(map(self._target, schema.form.results_of(op)))
        self.function.add(f"{self._operator} = {schema.definition.name!r}")
        self.function.wrapped(f"{targets} = {self._callees}.{name}(", arguments, ")")

    def _target(self, result: SSAValue | Sequence[SSAValue]) -> str:
        if isinstance(result, SSAValue):
            return self.variables.text[result]
        return f"[{', '.join(self.variables.read(result))}]"

    def _argument(self, value: Any) -> str:
        if isinstance(value, SSAValue):
            return self.variables.text[value]
        if isinstance(value, tuple):
            return python_tuple([*map(self._argument, value)])
        return self.module.literal(str(value) if isinstance(value, Attribute) else value)

    def _write_branch(self, header: str, region: Region, targets: Sequence[str]) -> None:
        with self.function.block(header):
            if region.blocks:
                yielded = self._write_block(region.block)
                self._move(targets, yielded)

    @_write_op.register
    def _(self, op: scf.IfOp) -> None:
        results = self.variables.define(op.results)
        self._write_branch(f"if {self.variables.text[op.cond]}:", op.true_region, results)
        if op.false_region.blocks:
            self._write_branch("else:", op.false_region, results)

    @_write_op.register
    def _(self, op: scf.ForOp) -> None:
        index, *carried = self.variables.define(op.body.block.args)
        self._move(carried, self.variables.read(op.iter_args))
        steps = self.module.call("programs.steps", *self.variables.read(op.operands[:3]))
        self._write_branch(f"for {index} in {steps}:", op.body, carried)
        self.variables.text.update(zip(op.results, carried, strict=True))

    @_write_op.register
    def _(self, op: scf.WhileOp) -> None:
        carried = self.variables.define(op.before_region.block.args)
        passed = self.variables.define(op.after_region.block.args)
        self._move(carried, self.variables.read(op.operands))
        with self.function.block("while True:"):
            condition, *forwarded = self._write_block(op.before_region.block)
            self._move(passed, forwarded)
            with self.function.block(f"if not {condition}:"):
                self.function.add("break")
            yielded = self._write_block(op.after_region.block)
            self._move(carried, yielded)
        self.variables.text.update(zip(op.results, passed, strict=True))
