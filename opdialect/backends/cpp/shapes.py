"""Spells a shape region as a C++ function over native/include/opdialect/rule.h."""

from collections.abc import Sequence
from functools import singledispatchmethod
from itertools import count

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.backends.cpp import syntax
from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import INT, NUMBER
from opdialect.rules import arithmetic
from opdialect.rules.analysis import Origins

_LONGEST_INLINED = 48

_METHODS = {
    *(arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.FloorDivSIOp, arith.MinSIOp, arith.MaxSIOp),
    *(arith.AddfOp, arith.SubfOp, arith.MulfOp, arith.DivfOp),
    *(arith.AndIOp, arith.OrIOp, arith.XOrIOp, arith.SelectOp),
    *(values.ModOp, values.TensorOp, values.BroadcastOp, values.IsNoneOp, values.UnwrapOp),
    *(values.LengthOp, values.GetOp, values.SetOp, values.ConcatOp),
    *(values.ContainsOp, values.EqualOp, values.PowerOp),
}
"""The operations for which `Rule` has a method with the same name and operands."""

_ORDERS = {
    "==": "Equal",
    "!=": "NotEqual",
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
}


def _blamed(op: Operation) -> Sequence[SSAValue]:
    """The operands whose origins the message of a failure names."""
    if isinstance(op, values.ValueOp):
        return op.blamed
    if isinstance(op, arithmetic.DIVISIONS):
        return [op.rhs]
    return op.operands if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp) else ()


def declaration(function: str) -> str:
    return f"void {function}(Rule& rule, const Value* arguments, Value* results)"


def write_rule(namespace: str, function: str, region: Region, names: Sequence[str]) -> str:
    """A file that defines one function. Users know the region's arguments as `names`."""
    source = syntax.Source("opdialect/rule.h")
    with source.namespace(f"opdialect::{namespace}"), source.block(declaration(function)):
        _RuleWriter(source, Origins(region, names)).write(region.block, names)
    return source.text()


class _RuleWriter:
    """A value that cannot fail and is used once, in its own block, is written where it is used."""

    def __init__(self, source: syntax.Source, origins: Origins) -> None:
        self.source = source
        self.origins = origins
        self.code: dict[SSAValue, str] = {}
        self._numbers = count()

    def write(self, block: Block, names: Sequence[str]) -> None:
        for argument, name in zip(block.args, names, strict=True):
            if argument.first_use:
                self.code[argument] = variable = self.fresh_name()
                statement = f"const Value {variable} = arguments[{argument.index}];"
                self.source.add(f"{statement}  {syntax.comment(name)}")
        for position, result in enumerate(self.write_block(block)):
            self.source.add(f"results[{position}] = {result};")

    def fresh_name(self, stem: str = "v") -> str:
        return f"{stem}{next(self._numbers)}"

    def write_block(self, block: Block) -> list[str]:
        """Writes all but the terminator, and returns what that yields."""
        *body, terminator = block.ops
        for op in body:
            operands = [self.code[operand] for operand in op.operands]
            if (code := self.spell(op, *operands)) is not None:
                self.define(op, code)
        return [self.code[operand] for operand in terminator.operands]

    def define(self, op: Operation, code: str) -> None:
        (result,) = op.results
        can_fail = bool(_blamed(op)) or isinstance(op, values.PromoteOp)
        user = result.get_user_of_unique_use()
        is_near = user is not None and user.parent is op.parent
        can_wait = is_near and not can_fail and len(code) <= _LONGEST_INLINED
        is_free = not op.operands and not code.startswith("rule.")
        if result.first_use is None:
            if can_fail:
                self.source.add(f"{code};")
        elif code.isidentifier() or is_free or can_wait:
            self.code[result] = code
        else:
            self.code[result] = self.fresh_name()
            self.source.add(f"const Value {self.code[result]} = {code};")

    def call(self, op: Operation, method: str, *arguments: str) -> str:
        if blamed := _blamed(op):
            arguments += (syntax.string(self.origins.of(*blamed)),)
        return f"rule.{method}({', '.join(arguments)})"

    @singledispatchmethod
    def spell(self, op: Operation, *operands: str) -> str | None:
        """The expression for the result of `op`, or None once it is written as statements."""
        if type(op) not in _METHODS:
            raise error_at(location_of(op), f"'{op.name}' has no spelling in C++")
        return self.call(op, op.name.partition(".")[2], *operands)

    @spell.register
    def _(self, op: arith.ConstantOp | values.ConstantOp) -> str:
        value = op.value if isinstance(op, values.ConstantOp) else arithmetic.constant(op)
        return syntax.literal(value)

    @spell.register
    def _(self, op: arith.CmpiOp | arith.CmpfOp, left: str, right: str) -> str:
        order = _ORDERS[arithmetic.comparison(op) or ""]
        return self.call(op, "compare", left, f"Order::{order}", right)

    @spell.register
    def _(self, op: values.ShapeOp | values.DTypeOp, value: str) -> str:
        return self.call(op, "shape_of" if isinstance(op, values.ShapeOp) else "dtype_of", value)

    @spell.register
    def _(self, op: values.ListOp | values.PromoteOp, *members: str) -> str:
        method = "list" if isinstance(op, values.ListOp) else "promote"
        return self.call(op, method, syntax.braced(members))

    @spell.register
    def _(self, op: values.SliceOp, *operands: str) -> str:
        return self.call(op, "slice", *operands, syntax.integer(op.step))

    @spell.register
    def _(self, op: values.SortOp, items: str) -> str:
        return self.call(op, "sort", items, syntax.boolean(op.unique))

    @spell.register
    def _(self, op: values.EncodeOp, text: str) -> str:
        return self.call(op, "encode", text)

    @spell.register
    def _(self, op: values.ReduceOp, items: str) -> str:
        return self.call(op, op.kind, items)

    @spell.register
    def _(self, op: values.CastOp, value: str) -> str:
        if op.results[0].type == INT:
            return self.call(op, "to_int", value, f"Rounding::{op.rounding.title()}")
        return value if op.results[0].type == NUMBER else f"rule.to_float({value})"

    @spell.register
    def _(self, op: values.SomeOp, value: str) -> str:
        return value

    @spell.register
    def _(self, op: values.DataDependentOp) -> str:
        return "Unknown"

    @spell.register
    def _(self, op: regions.RequireOp, condition: str, *shown: str) -> None:
        first, *others = op.pieces()
        message = [syntax.literal(first)] * bool(first)
        for value, piece in zip(shown, others, strict=True):
            message += [value, *[syntax.literal(piece)] * bool(piece)]
        self.source.wrapped("rule.require(", [condition, syntax.braced(message)], ");")

    @spell.register
    def _(self, op: scf.IfOp, condition: str) -> None:
        source, results = self.source, self.variables(op.results)
        branch = self.fresh_name("branch")
        with source.block(f"for (Branch {branch}(rule, {condition}); {branch}.next();)"):
            for region, negation in zip(op.regions, ("", "!"), strict=True):
                if region.blocks and (op.results or len(region.block.ops) > 1):
                    with source.block(f"if ({negation}{branch}.then())"):
                        self.assign(f"{branch}.yield", results, self.write_block(region.block))

    @spell.register
    def _(self, op: scf.ForOp, start: str, stop: str, step: str, *initial: str) -> None:
        index, *carried = op.body.block.args
        variables = self.variables(carried, initial)
        self.code.update(zip(op.results, variables, strict=True))
        loop = self.fresh_name("loop")
        self.code[index] = f"{loop}.index()"
        with self.source.block(f"for (Loop {loop}(rule, {start}, {stop}, {step}); {loop}.next();)"):
            self.assign(f"{loop}.carry", variables, self.write_block(op.body.block))

    @spell.register
    def _(self, op: regions.CollectOp, length: str) -> str:
        loop = self.fresh_name("loop")
        self.code[op.body.block.args[0]] = f"{loop}.index()"
        self.source.add(f"Loop {loop}(rule, Int(0), {length}, Int(1));")
        with self.source.block(f"while ({loop}.next())"):
            (element,) = self.write_block(op.body.block)
            self.source.add(f"{loop}.{'extend' if op.flatten else 'append'}({element});")
        return f"{loop}.collected()"

    def variables(self, targets: Sequence[SSAValue], initial: Sequence[str] = ()) -> list[str]:
        names = [self.fresh_name() for _ in targets]
        self.code.update(zip(targets, names, strict=True))
        for position, name in enumerate(names):
            self.source.add(f"Value {name}{f' = {initial[position]}' if initial else ''};")
        return names

    def assign(self, method: str, variables: Sequence[str], sources: Sequence[str]) -> None:
        if variables:
            targets = syntax.braced([f"&{variable}" for variable in variables])
            self.source.wrapped(f"{method}(", [targets, syntax.braced(sources)], ");")
