"""Operations: located, declared as they are read, and skipped alone when they are malformed."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    DenseArrayBase,
    DenseResourceAttr,
    FileLineColLoc,
    LocationAttr,
    ModuleOp,
)
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.parser import Parser as StockParser
from xdsl.parser import UnresolvedOperand
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from opdialect.diagnostics import DiagnosticError, Report
from opdialect.diagnostics.locations import OffsetLoc, SourceText
from opdialect.dialects.operands import SkippedDefinition, parse_defined_operand
from opdialect.dialects.traits import is_irdl
from opdialect.model import limits
from opdialect.model.errors import counted, suggest
from opdialect.operators.context import OperatorContext
from opdialect.text import irdl
from opdialect.text.attributes import AttributeParser
from opdialect.text.functions import FunctionReader
from opdialect.text.lexer import BadToken
from opdialect.text.lines import LineCopier
from opdialect.text.properties import move_unknown_properties
from opdialect.text.recovery import next_statement, result_names, starts_statement
from opdialect.text.verifier.module import verify_alone
from opdialect.text.verifier.unread import OUR_FAULTS, UnreadOp, UnreadValue, reason_of

_DECLARATIONS = ("irdl.dialect", "opdef.operator")
_STARTS_OPERATION = (Kind.PERCENT_IDENT, Kind.BARE_IDENT, Kind.STRING_LIT)
_DEFINES_NAMES = re.compile(r"^[#!]|\b(?:irdl|opdef)\.")


class _Reported(Exception):
    """The operation cannot be read, for a reason that the user has already been told."""


class _Abandoned(Exception):
    """Nothing after this point can be read soundly."""


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all values at each region. We remove a region's own when it ends instead."""

    def copy(self) -> "_Scope":
        return self


class Parser(AttributeParser):
    """Reads one text, and puts its mistakes into `report`."""

    def __init__(self, context: OperatorContext, text: str, name: str, report: Report) -> None:
        super().__init__(context, text, name)
        self.ssa_values = _Scope()
        self._context = context
        self._report = report
        self.source = SourceText(name, text)
        self._copiers: dict[tuple[str, ...], LineCopier] = {}
        self._functions = FunctionReader(self)
        self._enclosing: list[type[Operation]] = []
        self._first_uses: dict[str, int] = {}
        self._unknown_names: dict[str, str] = {}
        self._isolates = cache(_isolates)
        self._mistakes = 0
        self._doubts = 0
        """Counts generic operations and forward references."""
        self._lost_names = any(each.severity == "error" for each in report.diagnostics)
        """A definition that was skipped, here or in an earlier input, may hold an unknown name."""

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        """What could be read. An `UnreadOp` stands for each part that could not."""
        block = Block()
        try:
            self.seek(0)
            self._parse_block_body(block)
            if self.token.kind is not Kind.EOF:
                self.raise_error(f"expected an operation, found '{self.token.text}'")
            self._report_undefined_values()
        except ParseError as error:
            self._explain(error, 0)
            block.add_op(UnreadOp())
        except _Abandoned:
            block.add_op(UnreadOp())
        del self._copiers, self._functions  # They refer to us, and the command collects no cycles.
        if isinstance(only := block.first_op, ModuleOp) and only is block.last_op:
            only.detach()
            return only
        module = ModuleOp(Region(block))
        self._locate(module, 0)
        return module

    def _parse_block_body(self, block: Block) -> None:
        dialects = tuple(self._parser_state.dialect_stack)
        while True:
            if (copier := self._copiers.get(dialects)) is None:
                copier = self._copiers[dialects] = LineCopier(self, self.source)
            line = copier.copy_lines(block)
            kind, start, mistakes = self.token.kind, self.pos, self._mistakes
            try:
                if kind in _STARTS_OPERATION:
                    block.add_op(op := self.parse_operation())
                    if line and mistakes == self._mistakes:
                        copier.learn(line, op)
                elif isinstance(token := self.token, BadToken):
                    raise token.error
                elif self._enclosing:
                    return
                elif kind in (Kind.HASH_IDENT, Kind.EXCLAMATION_IDENT):
                    self._parse_alias_def()
                elif kind is Kind.FILE_METADATA_BEGIN:
                    self._parse_file_metadata_dictionary()
                else:
                    return
            except (_Abandoned, *OUR_FAULTS):
                raise
            except Exception as error:  # xDSL's dialects raise all sorts for bad text.
                self._explain(error, start)
                self._skip_operation(start)
                block.add_op(UnreadOp())

    def parse_operation(self) -> Operation:
        start, mistakes, doubts = self.pos, self._mistakes, self._doubts
        results = self._parse_op_result_list()
        is_custom = self.token.kind is Kind.BARE_IDENT
        op_type = self._parse_op_name(is_custom)

        dialects = self._parser_state.dialect_stack
        dialects.append(op_type.name.partition(".")[0])
        self._enclosing.append(op_type)
        try:
            if is_custom:
                op = self._parse_custom_operation(op_type)
                op.location = self.parse_optional_location() or op.location
            else:
                self._doubts += 1
                op = self._parse_generic_operation(op_type)
                move_unknown_properties(op)
        finally:
            dialects.pop()
            self._enclosing.pop()
        self._locate(op, start)

        named = sum(count for _, count in results)
        if results and named != len(op.results):
            self.raise_error(
                f"{op.name} has {counted(len(op.results), 'result')}, not {named}", start
            )
        taken = 0
        for span, count in results:
            self._register_ssa_definition(span.text[1:], op.results[taken : taken + count], span)
            taken += count

        if op_type is ModuleOp and not _has_one_block(op):
            self.raise_error("a module has one region of one block", start)
        if op.name in _DECLARATIONS:
            return self._declared(op, mistakes == self._mistakes, doubts == self._doubts)
        # Each step of a stub is checked against those before it, so one mistake would echo.
        return UnreadOp() if op.name == "pyboost.stub" and mistakes != self._mistakes else op

    def _parse_custom_operation(self, op_type: type[Operation]) -> Operation:
        if op_type.name == "func.func":
            return self._functions.read(op_type)
        if is_irdl(op_type):
            return irdl.parse_custom(self, op_type)
        return op_type.parse(self)

    def _declared(self, op: Operation, is_whole: bool, is_well_formed: bool) -> Operation:
        """Custom forms that are read in order are well formed; others are checked before use."""
        if op.name == "irdl.dialect":
            irdl.adopt_upstream_spelling(op)
        if not is_whole or not (is_well_formed or verify_alone(op, self._report)):
            self._lost_names = True
            return UnreadOp()
        self._context.declare(op, self._report)
        self._copiers = {key: c for key, c in self._copiers.items() if _is_definition(key)}
        return op

    def _parse_op_name(self, is_custom: bool) -> type[Operation]:
        start = self.pos
        if is_custom:
            name = self.token.text
            self.advance()
        else:
            name = self.expect(self.parse_optional_str_literal, "expected an operation name")
        stack = self._parser_state.dialect_stack
        if op_type := self._context.get_optional_op(name, dialect_stack=stack):
            if is_custom and op_type.parse.__func__ is Operation.parse.__func__:
                self.raise_error(f'write this operation in generic form: "{name}"(...)', start)
            return op_type
        self._complain(start, None if self._lost_names else self._unknown_operation(name))
        if is_custom:
            raise _Reported
        return UnreadOp

    def _unknown_operation(self, name: str) -> str:
        if name not in self._unknown_names:
            is_early = len(self._unknown_names) < limits.SUGGESTIONS
            hint = suggest(name, self._context.known_op_names(name)) if is_early else ""
            if is_early and not hint and (dialect := name.rpartition(".")[0]):
                is_known = any(
                    n.startswith(f"{dialect}.") for n in self._context.known_op_names(name)
                )
                hint = "" if is_known else f"; no earlier input defines the dialect '{dialect}'"
            self._unknown_names[name] = f"unknown operation '{name}'{hint}"
        return self._unknown_names[name]

    def _locate(self, op: Any, start: int) -> None:
        if not isinstance(op.location, FileLineColLoc):
            op.location = OffsetLoc(self.source, start)

    def parse_comma_separated_list(self, delimiter: Any, parse: Any, context_msg: str = "") -> Any:
        """As in MLIR, one result type needs no brackets, as in `scf.if %c -> i32`."""
        is_bare = delimiter is self.Delimiter.PAREN and self.token.text != "("
        if is_bare and self.text.endswith("->", 0, self.previous_end) and parse == self.parse_type:
            return [parse()]
        return self.parse_list(delimiter, parse, ",", context_msg)

    def parse_region_list(self) -> list[Region]:
        """As xDSL's, with fewer Python frames for each level of nesting."""
        regions: list[Region] = []
        if self.parse_optional_characters("(") and not self.parse_optional_characters(")"):
            while not regions or self.parse_optional_characters(","):
                regions.append(
                    self.parse_optional_region() or self.raise_error("expected a region")
                )
            self.parse_characters(")", " after the regions")
        return regions

    def parse_optional_region(
        self, arguments: Sequence[StockParser.Argument] | None = None
    ) -> Region | None:
        if self.token.kind is not Kind.L_BRACE:
            return None
        # The outermost module is not counted, since printing adds it where it was left out.
        uncounted = 1 if self._enclosing[0] is ModuleOp else 0
        if len(self._enclosing) - uncounted > limits.REGION_NESTING:
            message = f"regions are nested deeper than the limit of {limits.REGION_NESTING}"
            self._complain(self.pos, message)
            raise _Abandoned
        values, outer_values = self.ssa_values, len(self.ssa_values)
        outer_blocks = self.blocks, self.forward_block_references
        outer_pending = self.forward_ssa_references
        if is_isolated := self._isolates(self._enclosing[-1]):
            self.forward_ssa_references = {}
        try:
            region = super().parse_optional_region(arguments)
            if is_isolated:
                self._report_undefined_values()
            return region
        finally:
            for _ in range(len(values) - outer_values):
                values.popitem()
            self.blocks, self.forward_block_references = outer_blocks
            self.forward_ssa_references = outer_pending

    def _parse_block(self) -> Block:
        token = self.token
        if token.kind is not Kind.CARET_IDENT:
            found = f"'{token.text}'" if token.text else "the end of the file"
            self.raise_error(f"expected an operation or '}}', found {found}")
        return super()._parse_block()

    def _parse_optional_block_arg_list(self, block: Block) -> Any:
        """xDSL copies the earlier arguments for each new one."""
        parsed = self.parse_optional_comma_separated_list(
            self.Delimiter.PAREN, lambda: (self.parse_argument(), self.parse_optional_location())
        )
        block._args = tuple(
            BlockArgument(argument.type, block, index, location or UNKNOWN_LOC)
            for index, (argument, location) in enumerate(parsed or ())
        )
        for (argument, _), value in zip(parsed or (), block.args, strict=True):
            self._register_ssa_definition(argument.name.text[1:], (value,), argument.name)

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        name = operand.operand_name
        values = self.ssa_values.get(name)
        if values is None:
            self._doubts += 1
            if name not in self.forward_ssa_references:
                self._first_uses[name] = operand.span.start
        elif not values:
            return UnreadValue(type)
        elif operand.index < len(values):
            value = values[operand.index]
            if value.type is type or value.type == type:
                return value
            message = f"%{name} has type {value.type}, but is used as {type}"
            self._complain(operand.span.start, message)
            return UnreadValue(type)
        return super().resolve_operand(operand, type)

    def _parse_optional_operand_without_type(self) -> SSAValue | None:
        return parse_defined_operand(self) if self.token.kind is Kind.PERCENT_IDENT else None

    # xDSL's hooks for the forms that our base classes read.

    def _parse_optional_builtin_parametrized_attr(self) -> Attribute | None:
        if self.parse_optional_keyword("sparse"):
            return self.parse_sparse()
        if self.token.text == "distinct":
            self.raise_error("distinct attributes are not supported")
        return super()._parse_optional_builtin_parametrized_attr()

    def _parse_builtin_densearray_attr(self) -> DenseArrayBase:
        return self.parse_dense_array()

    def _parse_builtin_dense_resource_attr(self) -> DenseResourceAttr:
        return self.parse_dense_resource()

    def _parse_resource(self, dialect_name: str, interface: OpAsmDialectInterface) -> None:
        if dialect_name == "builtin":
            self.parse_blob()
        else:
            super()._parse_resource(dialect_name, interface)

    def _parse_external_resources(self) -> None:
        self.parse_external_resources()

    def _parse_location(self) -> LocationAttr:
        return self.parse_location_body(super()._parse_location)

    def _report_undefined_values(self) -> None:
        for name, references in self.forward_ssa_references.items():
            self._complain(self._first_uses[name], f"use of undefined value %{name}")
            for reference in references.values():
                reference.replace_all_uses_with(UnreadValue(reference.type))

    def _complain(self, offset: int, message: str | None) -> None:
        self._mistakes += 1
        if message:
            self._report.error(self.source.locate(offset), message)

    def _explain(self, error: Exception, start: int) -> None:
        if isinstance(error, ParseError) and isinstance(token := self.token, BadToken):
            error = token.error
        match error:
            case _Reported() | SkippedDefinition():
                self._complain(start, None)
            case DiagnosticError():
                self._complain(start, None)
                self._report.diagnostics.extend(error.diagnostics)
            case ParseError(msg=message) if self._lost_names and _is_about_a_name(message):
                self._complain(start, None)
            case ParseError(span=span, msg=message):
                self._complain(self._blamed_offset(span, start), message)
            case RecursionError():
                self._complain(start, "this is nested too deeply to read")
            case _:
                self._complain(start, reason_of(error))

    def _blamed_offset(self, span: Span[Any], start: int) -> int:
        """What is missing at the end of a line is reported there, and not at the next token."""
        end = self.previous_end
        is_ahead = start < end <= span.start == self.pos and "\n" in self.text[end : span.start]
        return end if is_ahead and starts_statement(self.text, span.start) else span.start

    def _skip_operation(self, start: int) -> None:
        resume = next_statement(self.text, start)
        if resume is None:
            raise _Reported if self._enclosing else _Abandoned
        names = result_names(self.text, start)
        self._lost_names |= _DEFINES_NAMES.search(self.text[start:resume]) is not None
        # No values: the mark of a name whose definition was skipped.
        for name in names:
            self.ssa_values.setdefault(name, ())
            for reference in self.forward_ssa_references.pop(name, {}).values():
                reference.replace_all_uses_with(UnreadValue(reference.type))
        self.seek(resume)


def _isolates(op_type: type[Operation]) -> bool:
    return op_type.get_trait(IsolatedFromAbove) is not None or op_type.name in _DECLARATIONS


def _has_one_block(op: Operation) -> bool:
    return [len(region.blocks) for region in op.regions] == [1]


def _is_definition(dialects: tuple[str, ...]) -> bool:
    """Inside definitions and stubs, no operation changes its meaning with a declaration."""
    return not {"irdl", "opdef", "pyboost"}.isdisjoint(dialects)


def _is_about_a_name(message: str) -> bool:
    return message.startswith("undefined symbol alias") or message.endswith("is not registered")
