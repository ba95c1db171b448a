"""What Python's operators and subscripts mean on a rule's values."""

from collections.abc import Mapping

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.regions import RequireOp
from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    SHAPE,
    STRING,
    ListType,
    OptionalType,
    required,
)
from opdialect.model import checked
from opdialect.model.checked import known_dtype
from opdialect.model.dtypes import INT64_MAX, INT64_MIN, SCALAR_DTYPES
from opdialect.model.errors import OperatorError, suggest
from opdialect.model.limits import FOLDED_BITS
from opdialect.rules.arithmetic import (
    FLOAT_PREDICATES,
    FUNCTIONS,
    INT_PREDICATES,
    ON_FLOATS,
    ON_INTS,
)
from opdialect.rules.compiler.builder import (
    NUMERIC,
    Builder,
    Int,
    RuleError,
    RuleValue,
    Series,
    Truth,
    common_type,
    is_constant,
    is_optional,
    settled,
    spell,
)

UNROLLED = 16
"""The longest list of known length that is handled element by element."""

_TRUE_SIDES = {"&": ("==", 2), "|": (">", 0), "^": ("==", 1)}
"""Each operator on two bools, as a test of how many of them are true."""


class Semantics(Builder):
    def binary(self, left: RuleValue, symbol: str, right: RuleValue) -> RuleValue:
        if isinstance(left, tuple) and isinstance(right, tuple) and symbol == "+":
            return left + right
        if isinstance(left, str) and isinstance(right, str) and symbol == "+":
            return left + right
        left, right = self.present(left), self.present(right)
        types = self.type_of(left), self.type_of(right)
        if symbol in ("&", "|", "^") and types == (BOOL, BOOL):
            return self.compare(self.binary(left, "+", right), *_TRUE_SIDES[symbol])
        if all(type in NUMERIC for type in types) and symbol not in ("@", *_TRUE_SIDES):
            if NUMBER in types and FLOAT not in types and symbol in ("+", "-", "*"):
                return self._on_numbers(left, symbol, right)
            return self._arithmetic(left, symbol, right, all(type in (BOOL, INT) for type in types))
        lists = [isinstance(type, ListType) for type in types]
        if symbol == "+" and all(lists):
            common = common_type(*types)
            if left == () or right == ():
                return self.value(right if left == () else left, common)
            return self.emit(values.ConcatOp, self.value(left, common), self.value(right, common))
        if symbol == "*" and lists.count(True) == 1:
            return self._repeat(*((left, right) if lists[0] else (right, left)))
        raise RuleError(f"'{symbol}' does not apply to {spell(types[0])} and {spell(types[1])}")

    def unary(self, symbol: str, value: RuleValue) -> RuleValue:
        if symbol == "abs":
            return self.binary(value, "max", self.binary(0, "-", value))
        if symbol == "~":
            raise RuleError(f"'~' does not apply to {spell(self.type_of(value))}; use 'not'")
        if symbol == "-" and self.type_of(value) == INT:
            return self.binary(0, "-", value)
        return self.binary(value, "*", -1 if symbol == "-" else 1)

    def _on_numbers(self, left: RuleValue, symbol: str, right: RuleValue) -> RuleValue:
        """As in Python, the result is an exact int unless an operand is a float."""
        numbers = [each for each in (left, right) if self.type_of(each) == NUMBER]
        dtypes = tuple(self.emit(values.DTypeOp, number) for number in numbers)
        has_float = self.compare(SCALAR_DTYPES[float], "in", dtypes)

        def whole(value: RuleValue) -> RuleValue:
            is_number = self.type_of(value) == NUMBER
            return self.emit(values.CastOp, value, type=INT) if is_number else value

        return self.branch(
            has_float,
            lambda: self._arithmetic(left, symbol, right, integral=False),
            lambda: self._arithmetic(whole(left), symbol, whole(right), integral=True),
        )

    def _arithmetic(
        self, left: RuleValue, symbol: str, right: RuleValue, integral: bool
    ) -> RuleValue:
        if symbol == "**":
            if isinstance(right, SSAValue) and integral:
                return self._power(left, right)
            if type(right) is not int or not 0 <= right <= 64:
                return self._float_power(left, right, integral)
            power = 1
            for _ in range(right):
                power = self._arithmetic(power, "*", left, integral)
            return power
        if is_constant((left, right)) and (right or symbol not in ("/", "//", "%")):
            folded = FUNCTIONS[symbol](left, right)
            if isinstance(folded, int) and folded.bit_length() > FOLDED_BITS:
                raise RuleError(f"this constant has more than {FOLDED_BITS:,} bits")
            return folded
        if integral and symbol != "/":
            if (symbol, right) in (("+", 0), ("-", 0), ("*", 1), ("//", 1)):
                return self.value(left, INT)
            if (left, symbol) in ((0, "+"), (1, "*")):
                return self.value(right, INT)
            operands = self.value(left, INT), self.value(right, INT)
            if symbol == "%":
                return self.emit(values.ModOp, *operands)
            return self.emit_arith(ON_INTS[symbol], *operands)
        if symbol in ("min", "max"):
            is_better = self.compare(right, "<" if symbol == "min" else ">", left)
            return self.branch(is_better, lambda: right, lambda: left)
        if symbol in ("//", "%"):
            raise RuleError(f"'{symbol}' needs ints; for floats use math.floor(a / b)")
        return self.emit_arith(ON_FLOATS[symbol], self.value(left, FLOAT), self.value(right, FLOAT))

    def _float_power(self, base: RuleValue, exponent: RuleValue, integral: bool) -> RuleValue:
        if integral and isinstance(exponent, int) and exponent > 64:
            raise RuleError("the constant exponent of an int must be at most 64")
        if isinstance(base, int | float) and isinstance(exponent, int | float):
            try:
                return checked.power(base, exponent, "")
            except OperatorError as error:
                raise RuleError(str(error)) from None
        return self.emit(values.PowerOp, self.value(base, FLOAT), self.value(exponent, FLOAT))

    def _power(self, base: RuleValue, exponent: SSAValue) -> RuleValue:
        is_natural = self.value(self.compare(exponent, ">=", 0))
        self.add(RequireOp.of([is_natural, exponent], message="the exponent {} is negative"))
        factors = self.value(self._repeat((base,), exponent), SHAPE)
        return self.emit(values.ReduceOp, factors, kind="prod")

    def _repeat(self, items: RuleValue, times: RuleValue) -> RuleValue:
        if isinstance(items, tuple) and isinstance(times, int) and len(items) * times <= UNROLLED:
            return items * times
        if isinstance(items, tuple) and len(items) == 1:
            return self.collect(times, lambda _: items[0])
        return self.collect(times, lambda _: items, flatten=True)

    def negate(self, truth: Truth) -> Truth:
        if isinstance(truth, bool):
            return not truth
        return self.emit_arith(arith.XOrIOp, truth, self.value(True))

    def truth(self, value: RuleValue, /) -> Truth:
        """`bool(value)`"""
        if isinstance(value, tuple) or is_constant(value):
            return bool(value)
        type = self.type_of(value)
        if type == BOOL:
            return self.value(value)
        if isinstance(type, OptionalType):
            is_none = self.is_none(value)
            return self.branch(is_none, lambda: False, lambda: self.truth(self.present(value)))
        if isinstance(type, ListType):
            return self.compare(self.length(value), "!=", 0)
        if type not in (*NUMERIC, STRING):
            raise RuleError(f"{spell(type)} is neither true nor false; compare it with 'is None'")
        return self.compare(value, "!=", "" if type == STRING else 0)

    def is_none(self, value: RuleValue) -> Truth:
        return self.emit(values.IsNoneOp, value) if is_optional(value) else value is None

    def compare(self, left: RuleValue, symbol: str, right: RuleValue) -> Truth:
        if symbol in ("is not", "not in"):
            return self.negate(self.compare(left, "is" if symbol == "is not" else "in", right))
        if symbol == "in":
            return self._contains(right, left)
        if left is None or right is None:
            if symbol in ("is", "==", "!="):
                is_none = self.is_none(right if left is None else left)
                return self.negate(is_none) if symbol == "!=" else is_none
        elif symbol == "is" and any(isinstance(side, bool | str) for side in (left, right)):
            # A member of an enum has become its string by now.
            kinds = {required(self.type_of(side)) for side in (left, right)}
            if len(kinds) > 1:
                raise RuleError("'is' needs one type on both sides; use '=='")
            symbol = "=="
        elif symbol == "is":
            raise RuleError("'is' can only compare with None; use '=='")
        types = self.type_of(left), self.type_of(right)
        is_equality = symbol in ("==", "!=")
        if not is_equality:
            types = required(types[0]), required(types[1])
        if all(type in NUMERIC for type in types):
            if is_constant((left, right)):
                return FUNCTIONS[symbol](left, right)
            cls, predicates, type = arith.CmpfOp, FLOAT_PREDICATES, FLOAT
            if all(each in (BOOL, INT) for each in types):
                cls, predicates, type = arith.CmpiOp, INT_PREDICATES, INT
            return self.emit_arith(
                cls, self.value(left, type), self.value(right, type), predicates[symbol]
            )
        if not is_equality:
            raise RuleError(f"'{symbol}' does not apply to {spell(types[0])} and {spell(types[1])}")
        if is_constant((left, right)):
            return FUNCTIONS[symbol](left, right)
        _check_against_dtype(left, right)
        _check_against_dtype(right, left)
        common = self._comparable(*types)
        equal = self.emit(values.EqualOp, self.value(left, common), self.value(right, common))
        return equal if symbol == "==" else self.negate(equal)

    def _comparable(self, left: Attribute, right: Attribute) -> Attribute:
        common = settled(common_type(left, right))
        if not values.is_comparable(common):
            raise RuleError(f"{spell(common)} cannot be compared; compare shapes or dtypes")
        return common

    def _contains(self, items: RuleValue, value: RuleValue) -> Truth:
        items = tuple(items) if isinstance(items, dict) else self.present(items)
        if isinstance(items, tuple) and (not items or is_constant((items, value))):
            return value in items
        type = self.type_of(items)
        if not isinstance(type, ListType):
            raise RuleError(f"'in' needs a list, got {spell(type)}")
        _check_against_dtype(value, items)
        element = self._comparable(type.element, self.type_of(value))
        items, value = self.value(items, ListType(element)), self.value(value, element)
        return self.emit(values.ContainsOp, items, value)

    def length(self, items: RuleValue, /) -> Int:
        if isinstance(items, tuple | dict | str):
            return len(items)
        return self.series(items).length

    def item(self, items: RuleValue, index: RuleValue) -> RuleValue:
        if isinstance(items, Mapping) and isinstance(index, str):
            if index not in items:
                raise RuleError(f"there is no '{index}'{suggest(index, map(str, items))}")
            return items[index]
        if isinstance(items, dict):
            return self.item(tuple(items.values()), self.index_of(tuple(items), index))
        match items, index:
            case tuple(), int() if -len(items) <= index < len(items):
                return items[index]
        return self.emit(values.GetOp, self.as_list(items), self.value(index, INT))

    def index_of(self, items: RuleValue, value: RuleValue) -> RuleValue:
        """`items.index(value)`"""
        if isinstance(items, tuple) and is_constant((items, value)) and value in items:
            return items.index(value)
        series = self.series(items)

        def position(index: Int) -> RuleValue:
            is_match = self.compare(series.item(index), "==", value)
            return self.branch(is_match, lambda: (index,), tuple)

        return self.item(self.collect(series.length, position, flatten=True), 0)

    def with_item(self, items: RuleValue, index: RuleValue, value: RuleValue) -> RuleValue:
        """`items` after `items[index] = value`."""
        type = settled(common_type(self.as_list(items).type, self.type_of((value,))))
        assert isinstance(type, ListType)
        operands = self.value(items, type), self.value(index, INT), self.value(value, type.element)
        return self.emit(values.SetOp, *operands)

    def slice(
        self, items: RuleValue, start: RuleValue, stop: RuleValue, step: RuleValue = None
    ) -> RuleValue:
        step = 1 if step is None else step
        if type(step) is not int or step == 0:
            raise RuleError("a slice's step must be a constant int other than 0")
        match items, start, stop:
            case tuple(), int() | None, int() | None:
                return items[start:stop:step]
        ends = (0, INT64_MAX) if step > 0 else (-1, INT64_MIN)
        bounds = map(self._bound, (start, stop), ends)
        return self.emit(values.SliceOp, self.as_list(items), *bounds, step=step)

    def _bound(self, bound: RuleValue, end: int) -> SSAValue:
        given = self.branch(self.is_none(bound), lambda: end, lambda: self.present(bound))
        return self.value(given, INT)

    def iterable(self, items: RuleValue) -> tuple[RuleValue, ...] | Series:
        """A tuple if a loop over `items` is to be unrolled."""
        items = tuple(items) if isinstance(items, dict) else items
        if isinstance(items, tuple) and (len(items) <= UNROLLED or not is_constant(items)):
            return items
        series = self.series(items)
        if isinstance(series.length, int) and series.length <= UNROLLED:
            return tuple(map(series.item, range(series.length)))
        return series


def check_dtype_names(names: RuleValue) -> None:
    """Of a value or a tuple of them, checks those that are constant text."""
    for name in names if isinstance(names, tuple) else (names,):
        if isinstance(name, str):
            try:
                known_dtype(name)
            except OperatorError as error:
                raise RuleError(str(error)) from None


def _check_against_dtype(value: RuleValue, names: RuleValue) -> None:
    """A misspelt name would never be equal."""
    if isinstance(value, SSAValue) and isinstance(value.owner, values.DTypeOp):
        check_dtype_names(names)
