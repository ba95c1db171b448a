"""Emits the operations of a shape region, and knows the types of a rule's values."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, TypeGuard, TypeVar

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UNKNOWN_LOC, LocationAttr, NoneType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    LITERAL_TYPES,
    NUMBER,
    STRING,
    TENSOR,
    ListType,
    OptionalType,
    holds,
    required,
)
from opdialect.model.definition import Value
from opdialect.model.dtypes import INT64_MAX, INT64_MIN
from opdialect.model.limits import RULE_OPERATIONS
from opdialect.rules.arithmetic import can_fail
from opdialect.rules.callees import copy_body
from opdialect.rules.constants import constant_op

_Op = TypeVar("_Op", bound=Operation)

NOTHING = NoneType()
"""The element type of `[]` and of None, until something decides it."""

NUMERIC = (BOOL, INT, FLOAT, NUMBER)
_NAMES = {
    BOOL: "bool",
    INT: "int",
    FLOAT: "float",
    NUMBER: "number",
    STRING: "str",
    TENSOR: "Tensor",
}


class RuleError(Exception):
    """A mistake in a rule. Whoever is compiling the expression or statement knows where."""


@dataclass(frozen=True)
class Series:
    """A list that is never built unless it must be, such as a `range` or a `zip`."""

    length: "Int"
    item: "Callable[[Int], RuleValue]"


@dataclass(frozen=True)
class Unusable:
    """A variable that has no one value after a branch or a loop. Reading it is the mistake."""

    reason: str


Constant: TypeAlias = bool | int | float | str | dict[Any, "RuleValue"] | None
RuleValue: TypeAlias = SSAValue | Constant | tuple["RuleValue", ...] | Series | Unusable
"""A value while its rule is compiled. A constant becomes an operation only when one needs it."""
Truth: TypeAlias = SSAValue | bool
Int: TypeAlias = SSAValue | int


class _Differing(NamedTuple):
    """What the two branches of an `if` give for one value."""

    sides: tuple[RuleValue, RuleValue]
    type: Attribute


_Rebuild = Callable[[Sequence[SSAValue]], Any]
"""Makes a merged value from the results of an `scf.if`."""

_SETTLING_TURNS = 8
"""How often a loop's body is compiled again with wider types before it is refused."""


def spell(type: Attribute) -> str:
    """A type as the author of a rule would write it."""
    if isinstance(type, ListType):
        return "list" if type.element == NOTHING else f"list[{spell(type.element)}]"
    if isinstance(type, OptionalType):
        return "None" if type.element == NOTHING else f"{spell(type.element)} | None"
    return _NAMES.get(type, "an opaque value")


def common_type(left: Attribute, right: Attribute) -> Attribute:
    if left == right or NOTHING in (left, right):
        return right if left == NOTHING else left
    if isinstance(left, OptionalType) or isinstance(right, OptionalType):
        return OptionalType(common_type(required(left), required(right)))
    if isinstance(left, ListType) and isinstance(right, ListType):
        return ListType(common_type(left.element, right.element))
    if left in NUMERIC and right in NUMERIC:
        return INT if FLOAT not in (left, right) and NUMBER not in (left, right) else NUMBER
    raise RuleError(f"{spell(left)} and {spell(right)} have no common type")


def settled(type: Attribute) -> Attribute:
    """What nothing has decided becomes int."""
    if isinstance(type, ListType | OptionalType):
        return type.__class__(settled(type.element))
    return INT if type == NOTHING else type


def is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return not isinstance(value, SSAValue | Series | Unusable)


def is_optional(value: object) -> TypeGuard[SSAValue]:
    return isinstance(value, SSAValue) and isinstance(value.type, OptionalType)


def alone_or_tuple(results: Sequence[SSAValue]) -> RuleValue:
    """What a call with these results returns."""
    return results[0] if len(results) == 1 else tuple(results)


def _is_literal_of(type: Attribute, value: Any) -> bool:
    return is_constant(value) and holds(type, value)


def _past_int64(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_past_int64, value))
    return isinstance(value, int) and not INT64_MIN <= value <= INT64_MAX


class Builder:
    def __init__(self, argument_types: Sequence[Attribute]) -> None:
        self.entry = self.block = Block(arg_types=argument_types)
        self.location: LocationAttr = UNKNOWN_LOC
        self._emitted = 0
        self._constants: dict[tuple[str, Attribute], SSAValue] = {}
        self._computed: ChainMap[object, SSAValue] = ChainMap()

    def finish(self, results: Sequence[SSAValue]) -> Region:
        self.add(regions.YieldOp.of(results))
        for op in list(self.entry.walk(reverse=True)):
            is_unused = op.results and not any(result.first_use for result in op.results)
            if is_unused and not can_fail(op):
                Rewriter.erase_op(op)
        return Region(self.entry)

    def add(self, op: _Op) -> _Op:
        self._emitted += 1
        if self._emitted > RULE_OPERATIONS:
            raise RuleError(f"the rule grows past {RULE_OPERATIONS:,} operations")
        op.location = self.location
        self.block.add_op(op)
        return op

    def copy_of(self, region: Region, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """Emits the operations of a callee's region, and returns what it yields."""
        body, results = copy_body(region, arguments)
        for op in body:
            self.add(op)
        return results

    def name(self, value: RuleValue, variable: str) -> None:
        """Calls a computed value after the first variable that holds it."""
        if not isinstance(value, SSAValue) or value.name_hint or variable == "_":
            return
        is_shared = isinstance(value.owner, arith.ConstantOp | values.ConstantOp)
        if not is_shared and value.owner is not self.entry:
            regions.name_value(value, variable)

    def once(self, key: object, make: Callable[[], Operation]) -> SSAValue:
        """The result of `make()`, reused where an equal `key` is already in scope."""
        if (known := self._computed.get(key)) is None:
            known = self._computed[key] = self.add(make()).results[0]
        return known

    def emit(
        self,
        cls: type[values.ValueOp],
        *operands: RuleValue,
        type: Attribute | None = None,
        **options: Value,
    ) -> SSAValue:
        inputs = tuple(map(self.value, operands))
        key = (cls, inputs, type, *options.values())
        return self.once(key, lambda: cls.on(*inputs, type=type, **options))

    def emit_arith(self, cls: Callable[..., Operation], *operands: Any) -> SSAValue:
        return self.once((cls, operands), lambda: cls(*operands))

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer = self.block, self._computed
        self.block, self._computed = block, self._computed.new_child()
        try:
            yield block
        finally:
            self.block, self._computed = outer

    def type_of(self, value: RuleValue) -> Attribute:
        match value:
            case SSAValue():
                return value.type
            case None:
                return OptionalType(NOTHING)
            case tuple():
                return ListType(reduce(common_type, map(self.type_of, value), NOTHING))
            case Series():
                with self.inside(Block(arg_types=[INT])) as trial:
                    element = self.type_of(value.item(trial.args[0]))
                trial.drop_all_references()
                return ListType(element)
            case Unusable():
                raise RuleError(value.reason)
        if type(value) not in LITERAL_TYPES:
            name = getattr(value, "__name__", type(value).__name__)
            raise RuleError(f"'{name}' is no value that a rule can compute with")
        return LITERAL_TYPES[type(value)]

    def present(self, value: RuleValue) -> RuleValue:
        """`value` without its optional; None then fails the call."""
        return self.emit(values.UnwrapOp, value) if is_optional(value) else value

    def value(self, value: RuleValue, type: Attribute | None = None) -> SSAValue:
        """`value` as an SSA value of `type`, by default its own."""
        if isinstance(value, SSAValue) and (type is None or value.type == type):
            return value
        type = settled(type or self.type_of(value))
        if _is_literal_of(type, value):
            return self._constant(value, type)
        if isinstance(type, OptionalType):
            if not isinstance(self.type_of(value), OptionalType):
                return self.emit(values.SomeOp, self.value(value, type.element))
            return self.branch(
                self.emit(values.IsNoneOp, value),
                lambda: self.value(None, type),
                lambda: self.value(self.present(value), type),
            )
        return self._converted(self.present(value), type)

    def _converted(self, value: RuleValue, type: Attribute) -> SSAValue:
        if isinstance(value, tuple) and isinstance(type, ListType):
            members = [self.value(element, type.element) for element in value]
            return self.emit(values.ListOp, *members, type=type)
        found = self.type_of(value)
        if isinstance(value, SSAValue) and found == type:
            return value
        if isinstance(found, ListType) and isinstance(type, ListType):
            series = self.series(value)
            return self.collect(series.length, lambda i: self.value(series.item(i), type.element))
        if found in NUMERIC and (type in (FLOAT, NUMBER) or (found, type) == (BOOL, INT)):
            if isinstance(value, int | float):
                return self._constant(float(value) if type == FLOAT else int(value), type)
            return self.emit(values.CastOp, value, type=type)
        hint = "; convert it with int()" if found in NUMERIC and type == INT else ""
        raise RuleError(f"expected {spell(type)}, got {spell(found)}{hint}")

    def _constant(self, value: RuleValue, type: Attribute) -> SSAValue:
        if (known := self._constants.get((repr(value), type))) is not None:
            return known
        if _past_int64(value):
            raise RuleError("this constant is past int64")
        op = constant_op(value, type)
        op.location = self.location
        Rewriter.insert_op(op, InsertPoint.at_start(self.entry))
        self._constants[repr(value), type] = op.results[0]
        return op.results[0]

    def as_int(self, value: RuleValue) -> Int:
        return value if type(value) is int else self.value(value, INT)

    def as_list(self, value: RuleValue) -> SSAValue:
        found = self.value(self.present(value))
        if not isinstance(found.type, ListType):
            raise RuleError(f"expected a list, got {spell(found.type)}")
        return found

    def series(self, value: RuleValue) -> Series:
        if isinstance(value, Series):
            return value
        items = self.as_list(value)
        length = len(value) if isinstance(value, tuple) else self.emit(values.LengthOp, items)
        return Series(length, lambda index: self.emit(values.GetOp, items, self.value(index, INT)))

    def collect(
        self, length: RuleValue, element: Callable[[Int], RuleValue], flatten: bool = False
    ) -> SSAValue:
        count = self.value(length, INT)
        with self.inside(Block(arg_types=[INT])) as body:
            yielded = self.value(element(body.args[0]))
            self.add(regions.YieldOp.of([yielded]))
        type = yielded.type if flatten else ListType(yielded.type)
        op = regions.CollectOp.of([count], [type], [Region(body)], flatten=flatten)
        return self.add(op).results[0]

    def map_list(self, items: RuleValue, function: Callable[[RuleValue], RuleValue]) -> RuleValue:
        if isinstance(items, tuple):
            return tuple(map(function, items))
        series = self.series(items)
        return self.collect(series.length, lambda at: function(series.item(at)))

    def branch(
        self, condition: Truth, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        """Runs both callables, each in its own block, and merges what they return.

        Tuples of one length, and dictionaries of variables, merge element by element.
        """
        if isinstance(condition, bool):
            return then() if condition else otherwise()
        blocks, outcomes = (Block(), Block()), []
        for block, compute in zip(blocks, (then, otherwise), strict=True):
            with self.inside(block):
                outcomes.append(compute())
        merged: list[_Differing] = []
        rebuild = self._merge(outcomes[0], outcomes[1], merged)
        for side, block in enumerate(blocks):
            with self.inside(block):
                self.add(scf.YieldOp(*(self.value(sides[side], type) for sides, type in merged)))
        types = [each.type for each in merged]
        op = self.add(scf.IfOp(condition, types, Region(blocks[0]), Region(blocks[1])))
        return rebuild(op.results)

    def _merge(self, left: RuleValue, right: RuleValue, merged: list[_Differing]) -> _Rebuild:
        """Adds the pairs that differ to `merged`. Returns how to rebuild the whole from them."""
        are_constant = is_constant((left, right)) and not isinstance(left, dict)
        # Unlike `==`, `repr` tells 1 from True and 1.0.
        if left is right or (are_constant and repr(left) == repr(right)):
            return lambda results: left
        if isinstance(left, dict) and isinstance(right, dict):
            by_name = {
                name: self._merge_variable(name, left, right, merged) for name in left | right
            }
            return lambda results: {name: part(results) for name, part in by_name.items()}
        if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
            parts = [self._merge(a, b, merged) for a, b in zip(left, right, strict=True)]
            return lambda results: tuple(part(results) for part in parts)
        position = len(merged)
        type = settled(common_type(self.type_of(left), self.type_of(right)))
        merged.append(_Differing((left, right), type))
        return lambda results: results[position]

    def _merge_variable(
        self,
        name: str,
        left: dict[str, RuleValue],
        right: dict[str, RuleValue],
        merged: list[_Differing],
    ) -> _Rebuild:
        try:
            if name in left and name in right:
                return self._merge(left[name], right[name], merged)
            reason = f"'{name}' is assigned in only one branch of an if"
        except RuleError as error:
            reason = f"'{name}' differs between the branches of an if: {error}"
        return lambda results: Unusable(reason)

    def loop(
        self,
        length: RuleValue,
        initial: Sequence[RuleValue],
        body: Callable[[Int, Sequence[RuleValue]], Sequence[RuleValue]],
    ) -> Sequence[SSAValue]:
        """`body(index, carried)` gives the next carried values. It is rerun until types settle."""
        types = [self.type_of(value) for value in initial]
        for _ in range(_SETTLING_TURNS):
            with self.inside(Block(arg_types=[INT, *map(settled, types)])) as block:
                index, *arguments = block.args
                # An undecided type can only be that of `[]` or None, which then stands for itself.
                carried = [
                    argument if argument.type == type else first
                    for argument, type, first in zip(arguments, types, initial, strict=True)
                ]
                following = body(index, carried)
                wider = [*map(common_type, types, map(self.type_of, following))]
                if wider == types:
                    self.add(scf.YieldOp(*map(self.value, following, types)))
                    break
            block.drop_all_references()
            types = wider
        else:
            raise RuleError("a variable's type grows with every turn of this loop")
        start, stop, step = (self.value(bound, INT) for bound in (0, length, 1))
        op = scf.ForOp(start, stop, step, [*map(self.value, initial, types)], block)
        return self.add(op).results
