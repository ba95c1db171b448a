"""The operations that open, guard and close a shape region."""

from collections import Counter
from collections.abc import Sequence, Set
from string import Formatter
from typing import Self

from xdsl.dialects import builtin
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    EffectInstance,
    IsolatedFromAbove,
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    NoMemoryEffect,
    Pure,
    RecursiveMemoryEffect,
    SymbolOpInterface,
)
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.literals import literal_text, parse_literal
from opdialect.dialects.shapecalc.functors import (
    INPUT_TYPES,
    SHAPES,
    FunctorAttr,
    name_text,
    parameter_text,
    parse_name,
)
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, SHAPE, TENSOR, ListType, holds
from opdialect.dialects.step import Step, option
from opdialect.dialects.traits import ShapeRegions
from opdialect.model.definition import Value
from opdialect.model.errors import OperatorError
from opdialect.model.size_bounds import checked_bounds
from opdialect.model.spec import TensorSpec


@irdl_op_definition
class YieldOp(Step):
    """Ends a region, and gives its results."""

    name = "shapecalc.yield"
    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class RequireOp(Step):
    """Refuses the call unless its first operand holds. The others fill the message's `{}`."""

    name = "shapecalc.require"
    message = option(str)

    def pieces(self) -> list[str]:
        """The message's text around its holes: one piece more than there are holes."""
        pieces = [""]
        for text, hole, *format in Formatter().parse(self.message):
            if hole or any(format):
                raise ValueError("a hole must be empty")
            pieces[-1] += text
            if hole is not None:
                pieces.append("")
        return pieces

    def verify_step(self) -> None:
        if self.results or not self.operands or self.operands[0].type != BOOL:
            raise VerifyException("shapecalc.require takes an i1 and has no result")
        try:
            holes = len(self.pieces()) - 1
        except ValueError:
            holes = None
        if holes != len(self.operands) - 1:
            raise VerifyException("the message needs one '{}' for each operand after the first")


@irdl_op_definition
class CollectOp(Step):
    """A comprehension. For each index below its operand, the body yields an element.

    With `flatten` the body yields a list of elements instead, which may be empty.
    """

    name = "shapecalc.collect"
    flatten = option(bool, False)
    body = region_def("single_block")
    traits = traits_def(ShapeRegions(), RecursiveMemoryEffect())

    def verify_step(self) -> None:
        match self.operand_types, self.result_types:
            case [count], [ListType() as collected] if count == INT:
                verify_region(self.body, [INT], [collected if self.flatten else collected.element])
            case _:
                raise VerifyException("shapecalc.collect has the form (i64) -> list<T>")


@irdl_op_definition
class CalcOp(Step):
    """Runs a shape region on its operands. A builtin tensor arrives as a `!shapecalc.tensor`.

    With `functor` it calls one by name and has an empty region: `shapecalc.calc @f<k = 1>(%x)`.
    """

    name = "shapecalc.calc"
    functor = opt_prop_def(FunctorAttr)
    groups = option(tuple, ())
    """How many operands each input of the functor takes, where that is not plain."""
    origin = option(str, None)
    """The operator or functor whose rule the region came from."""
    body = region_def()
    traits = traits_def(ShapeRegions(), IsolatedFromAbove(), RecursiveMemoryEffect())

    @property
    def subject(self) -> str | None:
        """The name that goes in front of the message of a failed check."""
        return self.origin if self.functor is None else self.functor.symbol

    def verify_step(self) -> None:
        if self.functor is not None:
            if self.body.blocks:
                raise VerifyException("shapecalc.calc has a functor or a region, not both")
        elif self.groups:
            raise VerifyException("only a call of a functor has 'groups'")
        else:
            inside = [*map(type_inside, self.operand_types)]
            if stray := [type for type in inside if not is_rule_type(type)]:
                raise VerifyException(f"a shape region cannot take {stray[0]}; use i1, i64 or f64")
            verify_region(self.body, inside, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if parser.parse_optional_punctuation("{"):
            return cls._parse_formula(parser)
        functor = FunctorAttr.parse_optional_stripped(parser)
        calc = super().parse(parser)
        if functor is not None:
            calc.functor = functor
        if not calc.regions:
            calc.add_region(Region())
        return calc

    @classmethod
    def _parse_formula(cls, parser: Parser) -> Self:
        from opdialect.dialects.shapecalc.formulas import FormulaReader

        reader = FormulaReader(parser)
        region, result = reader.read()
        parser.parse_punctuation("}", " after the formula")
        region.block.add_op(YieldOp.of([result]))
        return cls.of([*reader.operands], [result.type], [region])

    def print(self, printer: Printer) -> None:
        if self.functor is not None:
            printer.print_string(" ")
            self.functor.print_stripped(printer)
        elif not self.attributes and self.result_types in ((INT,), (SHAPE,)):
            from opdialect.dialects.shapecalc.formulas import formula_of

            if formula := formula_of(self):
                formula.print(printer)
                return
        super().print(printer)


def argument_names(region: Region) -> list[str]:
    """What messages call the arguments of the region of a `shapecalc.calc` in a program."""
    return [each.name_hint or f"operand {each.index}" for each in region.block.args]


def name_value(value: SSAValue, name: str) -> None:
    """Gives `value` the name as its hint, if the IR can spell it."""
    value.name_hint = name if name.isascii() and name.isidentifier() else None


def is_rule_type(type: Attribute) -> bool:
    return type.name.startswith("shapecalc.") or type in (BOOL, INT, FLOAT)


def type_inside(type: Attribute) -> Attribute:
    """The type that an operand of `shapecalc.calc` has in its region."""
    return TENSOR if _is_builtin_tensor(type) else type


def _is_builtin_tensor(type: Attribute) -> bool:
    return isinstance(type, builtin.TensorType | builtin.UnrankedTensorType)


@irdl_op_definition
class BindOp(Step):
    """States that its second operand is the shape of its first. A run checks that it is."""

    name = "shapecalc.bind"

    def verify_step(self) -> None:
        if self.results or [*map(type_inside, self.operand_types)] != [TENSOR, SHAPE]:
            raise VerifyException("shapecalc.bind has the form (tensor, list<i64>) -> ()")


class _MayFail(MemoryEffect):
    """xDSL has no effect for failing. This one is no read, so the operation is neither dropped nor
    moved, and no write, so that CSE still works across it."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC)}


@irdl_op_definition
class CheckOp(Step):
    """Refuses the run unless its tensor has this shape and dtype. A size may be a name, or none."""

    name = "shapecalc.check"
    shape = option(tuple, None)
    dtype = option(str, None)
    bounds = option(tuple, ())
    """Of names in the shape, each as `["n", least, greatest or none]`."""
    traits = traits_def(_MayFail())

    @property
    def spec(self) -> TensorSpec:
        bounds = checked_bounds({name: tuple(ends) for name, *ends in self.bounds}, self.shape)
        return TensorSpec.trusted(self.shape, self.dtype, bounds)

    def verify_step(self) -> None:
        if self.results or len(self.operands) != 1 or not _is_builtin_tensor(self.operands[0].type):
            raise VerifyException("shapecalc.check has the form (tensor) -> ()")
        for size in self.shape or ():
            if not (size is None or type(size) is str or (type(size) is int and size >= 0)):
                raise VerifyException(f"{literal_text(size)} is no size, no name and not none")
        if not all(type(each) is tuple and len(each) == 3 for each in self.bounds):
            raise VerifyException('each of the bounds has the form ["n", least, greatest or none]')
        try:
            _ = self.spec
        except OperatorError as error:
            raise VerifyException(str(error)) from None


@irdl_op_definition
class CheckedCastOp(Step):
    """A `tensor.cast` that may refuse the run, and so is never moved out of its branch or loop."""

    name = "shapecalc.checked_cast"
    traits = traits_def(NoMemoryEffect())

    def verify_step(self) -> None:
        types = [*self.operand_types, *self.result_types]
        is_unary = len(self.operands) == len(self.results) == 1
        if not (is_unary and all(map(_is_builtin_tensor, types))):
            raise VerifyException("shapecalc.checked_cast has the form (tensor) -> tensor")


@irdl_op_definition
class FunctorOp(Step):
    """A named shape computation: `shapecalc.functor @f(x: shape, axes: list<int>) [k = 0] {...}`.

    The region takes the inputs and then the parameters. It yields ints and int lists, or one
    list of int lists, whose elements are a varying number of outputs.
    """

    name = "shapecalc.functor"
    sym_name = prop_def(StringAttr)
    takes = option(tuple, ())
    """The name and the kind, a key of `INPUT_TYPES`, of each input."""
    parameters = option(tuple, ())
    """The name of each parameter, followed by its default if it has one."""
    body = region_def("single_block")
    traits = traits_def(ShapeRegions(), IsolatedFromAbove(), SymbolOpInterface())

    def verify_step(self) -> None:
        if self.operands or self.results:
            raise VerifyException("shapecalc.functor has neither operands nor results")
        for entries, lengths in ((self.takes, (2,)), (self.parameters, (1, 2))):
            for entry in entries:
                if not (type(entry) is tuple and len(entry) in lengths and type(entry[0]) is str):
                    raise VerifyException(f"{literal_text(entry)} is no input and no parameter")
        names = [entry[0] for entry in (*self.takes, *self.parameters)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise VerifyException(f"the functor has two inputs or parameters '{repeated[0]}'")
        for name, kind in self.takes:
            if kind not in INPUT_TYPES:
                raise VerifyException(f"input '{name}' must be one of {', '.join(INPUT_TYPES)}")
        self._verify_body(len(names))

    def _verify_body(self, count: int) -> None:
        block = self.body.block
        if len(block.args) != count:
            raise VerifyException("the region must take each input and then each parameter")
        parameter_types = block.arg_types[len(self.takes) :]
        outputs = block.last_op.operand_types if block.last_op else ()
        inputs = [INPUT_TYPES[kind] for _, kind in self.takes]
        verify_region(self.body, [*inputs, *parameter_types], outputs)
        if outputs != (SHAPES,) and not all(output in (INT, SHAPE) for output in outputs):
            raise VerifyException("a functor yields ints and int lists, or one list of int lists")
        for (name, *default), expected in zip(self.parameters, parameter_types, strict=True):
            if default and not holds(expected, default[0]):
                raise VerifyException(f"the default of '{name}' is no {expected}")

    @classmethod
    def named(cls, symbol: str, body: Region, takes: Value, parameters: Value) -> Self:
        functor = cls.of((), (), [body], takes=takes, parameters=parameters)
        functor.sym_name = StringAttr(symbol)
        return functor

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_kind() -> str:
            if (kind := parser.parse_identifier(context_msg=" as a type")) != "list":
                return kind
            with parser.in_angle_brackets():
                return f"list<{parse_kind()}>"

        def parse_input() -> Value:
            name = parse_name(parser)
            parser.parse_punctuation(":")
            return name, parse_kind()

        def parse_parameter() -> Value:
            name = parse_name(parser)
            has_default = parser.parse_optional_punctuation("=")
            return (name, parse_literal(parser)) if has_default else (name,)

        symbol, delimiter = parser.parse_symbol_name().data, parser.Delimiter
        takes = parser.parse_comma_separated_list(delimiter.PAREN, parse_input)
        parameters = parser.parse_optional_comma_separated_list(delimiter.SQUARE, parse_parameter)
        return cls.named(symbol, parser.parse_region(), tuple(takes), tuple(parameters or ()))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        inputs = (f"{name_text(name)}: {kind}" for name, kind in self.takes)
        printer.print_string(f"({', '.join(inputs)}) ")
        if self.parameters:
            printer.print_string(f"[{', '.join(map(parameter_text, self.parameters))}] ")
        printer.print_region(self.body)


def verify_region(
    region: Region, arguments: Sequence[Attribute], results: Sequence[Attribute]
) -> None:
    """Checks that `region` is one block that takes `arguments` and yields `results`."""

    def spelled(types: Sequence[Attribute]) -> str:
        return f"({', '.join(map(str, types))})"

    if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, YieldOp):
        raise VerifyException("a shape region is one block that ends in shapecalc.yield")
    if [*region.block.arg_types] != [*arguments]:
        found = spelled(region.block.arg_types)
        raise VerifyException(f"the region must take {spelled(arguments)}, but takes {found}")
    if [*last.operand_types] != [*results]:
        found = spelled(last.operand_types)
        raise VerifyException(f"the region must yield {spelled(results)}, but yields {found}")
