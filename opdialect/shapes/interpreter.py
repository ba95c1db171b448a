"""Runs a shape region on partly known values. No concrete run contradicts what it finds.

A branch on an unknown runs both ways and joins. A check that cannot be decided is assumed to
pass, since otherwise there is no result, and what it says of the unknowns is remembered.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.core import checked
from opdialect.core.conversions import Unknown
from opdialect.core.dtypes import INT64_MAX
from opdialect.core.errors import OperatorError
from opdialect.core.vocabulary import Tensor, broadcast_error, promote
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import (
    FLOAT,
    INT,
    NUMBER,
    SHAPE,
    STRING,
    TENSOR,
    ListType,
    element_of,
)
from opdialect.shapes import arithmetic, partial, sizes
from opdialect.shapes.analysis import Origins
from opdialect.shapes.constants import constant_value
from opdialect.shapes.facts import Condition, Facts, Truth, all_of, any_of, compare, negate, opaque
from opdialect.shapes.partial import Join, Maybe, Opaque, Unsized, is_known, length_of
from opdialect.shapes.sizes import Int, Size

Items = tuple[Any, ...] | Unsized

_MEANINGS: dict[type[Operation], Callable[..., Any]] = {}


def _means(*classes: type[Operation]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers the result of an operation, or the list of them for one with a region."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _MEANINGS.update(dict.fromkeys(classes, function))
        return function

    return register


def interpret(region: Region, arguments: Sequence[Any], origins: Origins) -> list[Any]:
    """What `region` yields. Raises `OperatorError` if no run could succeed."""
    interpreter = Interpreter(origins)
    results = interpreter.run(region.block, arguments)
    if interpreter.facts.equal and interpreter.lost_length:
        # A rank that was learnt late sharpens the loops and slices before it.
        results = interpreter.run(region.block, arguments)
    return [partial.resolve_all(result, interpreter.facts) for result in results]


class Interpreter:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.facts = Facts()
        self.values: dict[SSAValue, Any] = {}
        self.budget = checked.Budget()
        self.open_checks = 0
        """How many checks were assumed, not proved."""
        self.lost_length = False
        """Whether a list of unknown length was met."""

    def run(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.args, arguments, strict=True))
        op = block.first_op
        while op is not None and op.next_op is not None:
            self.evaluate(op)
            op = op.next_op
        return [] if op is None else self.operands_of(op)

    def operands_of(self, op: Operation) -> list[Any]:
        operands = [self.values[operand] for operand in op._operands]
        for position, operand in enumerate(operands):
            if isinstance(operand, Unknown):
                operands[position] = operand = partial.resolve(operand, self.facts)
                self.lost_length |= isinstance(operand, Unsized)
        return operands

    def evaluate(self, op: Operation) -> None:
        outcome = _MEANINGS[type(op)](self, op, *self.operands_of(op))
        if op.regions:
            self.values.update(zip(op.results, outcome, strict=True))
        elif op.results:
            self.values[op.results[0]] = outcome

    def check(self, truth: Truth, error: Callable[[], OperatorError]) -> None:
        truth = self.facts.decide(truth)
        self.open_checks += truth is not True
        if not self.facts.assume(truth):
            raise error()

    def concretely(self, function: Callable[..., Any], *arguments: Any, blame: Any) -> Any:
        """Calls a function of `core.checked`; whom to blame is worked out only if it fails."""
        try:
            return function(*arguments, "")
        except OperatorError as error:
            raise OperatorError(f"{error}{self.origins.of(*blame)}") from None

    def on_path(
        self, truth: Truth, block: Block | None, arguments: Sequence[Any] = ()
    ) -> tuple[Facts, list[Any]] | OperatorError:
        """Runs `block` as if `truth` held, and leaves the facts as they were."""
        before, self.facts = self.facts, self.facts.copy()
        self.budget.spend(1)
        try:
            if not self.facts.assume(truth):
                return OperatorError("the arguments contradict each other")
            results = self.run(block, arguments) if block else []
            return self.facts, results
        except OperatorError as error:
            self.budget.spend(0)
            self.open_checks += 1
            return error
        finally:
            self.facts = before

    @_means(arith.ConstantOp, values.ConstantOp)
    def _constant(self, op: arith.ConstantOp | values.ConstantOp) -> Any:
        return constant_value(op)

    @_means(*arithmetic.BINARY, values.ModOp)
    def _binary(self, op: Operation, left: Any, right: Any) -> Any:
        symbol = arithmetic.BINARY.get(type(op), "%")
        if symbol in ("/", "//", "%"):
            if not is_known(right):
                self.check(
                    negate(partial.equal(right, 0)), lambda: OperatorError("division by zero")
                )
            else:
                self.concretely(checked.divisor, right, blame=op.operands[1:])
        if is_known(left) and is_known(right):
            result = arithmetic.FUNCTIONS[symbol](left, right)
            if isinstance(op, arith.MuliOp):
                self.concretely(checked.int64, result, blame=op.operands)
            return result
        if op.results[0].type == FLOAT:
            return Opaque()
        if symbol.isalpha():
            return sizes.extreme(symbol, left, right, self.facts.bounds)
        if symbol == "%" and self.facts.decide(_in_range(left, 0, right)) is True:
            return left
        return sizes.apply(symbol, left, right)

    @_means(*arithmetic.LOGICAL)
    def _logical(self, op: Operation, left: Truth, right: Truth) -> Truth:
        if isinstance(op, arith.XOrIOp):
            return any_of([all_of([left, negate(right)]), all_of([negate(left), right])])
        return (all_of if isinstance(op, arith.AndIOp) else any_of)([left, right])

    @_means(arith.CmpiOp, arith.CmpfOp)
    def _compare(self, op: arith.CmpiOp | arith.CmpfOp, left: Any, right: Any) -> Truth:
        symbol = arithmetic.comparison(op) or ""
        if isinstance(left, Size) or isinstance(right, Size):
            return compare(left, symbol, right)
        return arithmetic.FUNCTIONS[symbol](left, right) if is_known((left, right)) else opaque()

    @_means(arith.SelectOp)
    def _select(self, op: Operation, condition: Truth, then: Any, otherwise: Any) -> Any:
        if isinstance(condition, bool):
            return then if condition else otherwise
        return Join(condition, self.facts, self.facts)(then, otherwise, op.results[0].type)

    @_means(values.ShapeOp)
    def _shape(self, op: Operation, tensor: Tensor) -> Any:
        return tensor.shape

    @_means(values.DTypeOp)
    def _dtype(self, op: Operation, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.dtype
        value = partial.sample_of(value)
        return Opaque() if isinstance(value, Unknown) else checked.number_dtype(value)

    @_means(values.TensorOp)
    def _tensor(self, op: Operation, shape: Items, dtype: Any) -> Tensor:
        for size in shape if isinstance(shape, tuple) else ():
            if isinstance(size, int):
                self.concretely(checked.tensor, (size,), "bool", blame=op.operands[:1])
            else:
                self.check(
                    compare(size, ">=", 0),
                    lambda size=size: checked.negative_size(size, self.origins.of(op.operands[0])),
                )
        if isinstance(shape, Unsized):
            self.open_checks += sizes.bounds(shape.element)[0] < 0
        return partial.partial_tensor(
            shape, checked.known_dtype(dtype) if is_known(dtype) else dtype
        )

    @_means(values.ListOp)
    def _list(self, op: Operation, *elements: Any) -> Items:
        return elements

    @_means(values.LengthOp)
    def _length(self, op: Operation, items: Items) -> Int:
        return length_of(items)

    def _check_index(self, op: Operation, items: Items, index: Int) -> None:
        length = length_of(items)
        self.check(
            _in_range(index, -length, length),
            lambda: checked.index_error(index, length, self.origins.of(*op.operands[:2])),
        )

    @_means(values.GetOp)
    def _get(self, op: Operation, items: Items, index: Int) -> Any:
        self._check_index(op, items, index)
        if isinstance(items, Unsized):
            return items.item(index)
        if isinstance(index := self.facts.simplify(index), int):
            return items[index]
        return partial.any_element(op.results[0].type, items)

    @_means(values.SetOp)
    def _set(self, op: Operation, items: Items, index: Int, value: Any) -> Items:
        self._check_index(op, items, index)
        element = op.operands[2].type
        if isinstance(items, Unsized):
            return partial.unsized_like(items.length, element, items, (value,))
        if isinstance(index := self.facts.simplify(index), int):
            return checked.with_item(items, index, value, "")
        return tuple([partial.any_element(element, (old, value)) for old in items])

    @_means(values.SliceOp)
    def _slice(self, op: values.SliceOp, items: Items, start: Int, stop: Int) -> Items:
        if isinstance(items, tuple) and isinstance(start, int) and isinstance(stop, int):
            return items[start : stop : op.step]
        length, least = length_of(items), -(op.step < 0)
        first, last = (self._clamp(bound, length, least) for bound in (start, stop))
        count = self._extreme("max", -sizes.floor_divide(first - last, op.step), 0)
        return partial.unsized_like(count, element_of(op.results[0].type), items)

    def _extreme(self, function: str, left: Int, right: Int) -> Int:
        return sizes.extreme(function, left, right, self.facts.bounds)

    def _clamp(self, bound: Int, length: Int, least: int) -> Int:
        """Where a slice's bound falls, between `least` and `length + least`."""
        if isinstance(bound, int) and abs(bound) >= INT64_MAX:
            return least + length * (bound > 0)
        match self.facts.decide(compare(bound, ">=", 0)):
            case True:
                return self._extreme("min", bound, length + least)
            case False:
                return self._extreme("max", bound + length, least)
        return sizes.fresh(least, self.facts.bounds(length + least)[1])

    @_means(values.ConcatOp)
    def _concat(self, op: Operation, left: Items, right: Items) -> Items:
        if isinstance(left, tuple) and isinstance(right, tuple):
            return self.budget.grown(left + right)
        if left == () or right == ():
            return right if left == () else left
        length = length_of(left) + length_of(right)
        return partial.unsized_like(length, element_of(op.results[0].type), left, right)

    @_means(values.ContainsOp)
    def _contains(self, op: Operation, items: Items, value: Any) -> Truth:
        if isinstance(items, Unsized):
            return opaque()
        return any_of(partial.equal(item, value) for item in items)

    @_means(values.EqualOp)
    def _equal(self, op: Operation, left: Any, right: Any) -> Truth:
        return partial.equal(left, right)

    @_means(values.SortOp)
    def _sort(self, op: values.SortOp, items: Items) -> Items:
        items = partial.resolve_all(items, self.facts)
        if isinstance(items, tuple) and (is_known(items) or len(items) == 1):
            return tuple(sorted(set(items) if op.unique else items))
        low, high = self.facts.bounds(length := length_of(items))
        count = sizes.fresh(min(low, 1), high) if op.unique else length
        return partial.unsized_like(count, INT, items)

    @_means(values.ReduceOp)
    def _reduce(self, op: values.ReduceOp, items: Items) -> Int:
        if isinstance(items, Unsized):
            self.open_checks += op.kind != "sum"
            return sizes.fresh(0 if sizes.bounds(items.element)[0] >= 0 else -inf)
        if op.kind == "sum":
            return sum(items)
        if op.kind == "prod" and is_known(items):
            return self.concretely(checked.product, items, blame=op.operands)
        if op.kind == "prod":
            return reduce(lambda left, right: left * right, items)
        self.concretely(checked.nonempty, items, blame=op.operands)
        return reduce(lambda left, right: self._extreme(op.kind, left, right), items)

    @_means(values.CastOp)
    def _cast(self, op: values.CastOp, value: Any) -> Any:
        target = op.results[0].type
        if isinstance(value, Unknown):
            if target == INT and isinstance(value, Size | Condition):
                return value if isinstance(value, Size) else sizes.fresh(0, 1)
            if target == NUMBER:
                return partial.Real() if op.operands[0].type == FLOAT else value
            self.open_checks += target == INT
            return partial.unknown(target)
        if target == INT:
            return self.concretely(checked.rounded, value, op.rounding, blame=op.operands)
        return value if target == NUMBER else float(value)

    @_means(values.SomeOp)
    def _some(self, op: Operation, value: Any) -> Any:
        return value

    @_means(values.IsNoneOp)
    def _is_none(self, op: Operation, value: Any) -> Truth:
        return partial.is_none(value)

    @_means(values.UnwrapOp)
    def _unwrap(self, op: Operation, value: Any) -> Any:
        if isinstance(value, Maybe):
            self.check(negate(value.is_none), lambda: OperatorError("a value is None"))
            return value.value
        return self.concretely(checked.present, value, blame=op.operands)

    @_means(values.BroadcastOp)
    def _broadcast(self, op: Operation, left: Items, right: Items) -> Items:
        if left is right or left == () or right == ():
            return right if left == () else left
        if isinstance(left, Unsized) or isinstance(right, Unsized):
            self.open_checks += 1
            rank = self._extreme("max", length_of(left), length_of(right))
            return partial.unsized_like(rank, INT, left, right)

        def common(a: Int, b: Int) -> Int:
            a, b = self.facts.simplify(a), self.facts.simplify(b)
            if a == b or a == 1 or b == 1:
                return b if a == 1 else a
            same, a_is_one, b_is_one = (compare(x, "==", y) for x, y in ((a, b), (a, 1), (b, 1)))
            self.check(
                any_of([same, a_is_one, b_is_one]),
                lambda: broadcast_error(left, right, self.origins.of(*op.operands)),
            )
            if self.facts.decide(a_is_one) is False:
                return a
            return b if self.facts.decide(b_is_one) is False else partial.any_element(INT, (a, b))

        rank = max(len(left), len(right))
        return tuple(map(common, *((1,) * (rank - len(side)) + side for side in (left, right))))

    @_means(values.PromoteOp)
    def _promote(self, op: Operation, *members: Any) -> Any:
        if is_known(members := tuple(map(partial.sample_of, members))):
            return promote(*members)
        self.open_checks += 1
        return Opaque()

    @_means(values.DataDependentOp)
    def _data_dependent(self, op: Operation) -> Int:
        return sizes.fresh()

    @_means(regions.RequireOp)
    def _require(self, op: regions.RequireOp, condition: Truth, *shown: Any) -> None:
        self.check(condition, lambda: OperatorError(op.message.format(*shown)))

    @_means(scf.IfOp)
    def _if(self, op: scf.IfOp, condition: Truth) -> list[Any]:
        blocks = [region.first_block for region in op.regions]
        if isinstance(condition, bool):
            block = blocks[not condition]
            return self.run(block, ()) if block else []
        paths = [*map(self.on_path, (condition, negate(condition)), blocks)]
        match [path for path in paths if not isinstance(path, OperatorError)]:
            case [(first, then), (second, otherwise)]:
                self.facts = first.shared_with(second)
                return [*map(Join(condition, first, second), then, otherwise, op.result_types)]
            case [(facts, results)]:
                self.facts = facts
                return results
        raise next(path for path in paths if isinstance(path, OperatorError))

    @_means(scf.ForOp)
    def _for(self, op: scf.ForOp, start: Int, stop: Int, step: Int, *initial: Any) -> list[Any]:
        carried = list(initial)
        if isinstance(span := stop - start, int) and isinstance(step, int):
            for offset in self.budget.range(span, 0, step):
                carried = self.run(op.body.block, [start + offset, *carried])
            return carried
        self.open_checks += not (isinstance(step, int) and step > 0)
        widening = _Widening()
        while True:
            index = sizes.fresh(self.facts.bounds(start)[0])
            path = self.on_path(_in_range(index, start, stop), op.body.block, [index, *carried])
            if isinstance(path, OperatorError):
                return carried
            widening.changed = False
            carried = [*map(widening, carried, path[1], op.result_types)]
            if not widening.changed:
                return carried

    @_means(regions.CollectOp)
    def _collect(self, op: regions.CollectOp, count: Int) -> list[Items]:
        element = element_of(op.results[0].type)
        if isinstance(count, int):
            parts = [self.run(op.body.block, [index])[0] for index in self.budget.range(count)]
            if not op.flatten:
                return [tuple(parts)]
            if all(isinstance(part, tuple) for part in parts):
                return [tuple([item for part in parts for item in part])]
            return [partial.unsized_like(sum(map(length_of, parts)), element, *parts)]
        since, index = next(sizes.serials), sizes.fresh()
        path = self.on_path(compare(index, "<", count), op.body.block, [index])
        if isinstance(path, OperatorError):
            self.check(compare(count, "<=", 0), lambda: path)
            return [()]
        (part,) = path[1]
        if op.flatten:
            return [Unsized(sizes.fresh(), partial.any_element(element, part), since)]
        return [Unsized(self._extreme("max", count, 0), part, since)]


class _Widening:
    """Forgets whatever one turn of a loop changes, until nothing more changes."""

    def __init__(self) -> None:
        self.forgotten: list[Any] = []
        self.changed = False

    def __call__(self, before: Any, after: Any, type: Attribute) -> Any:
        if before is after or any(before is value for value in self.forgotten):
            return before
        if type == TENSOR:
            shape = self(before.shape, after.shape, SHAPE)
            return partial.partial_tensor(shape, self(before.dtype, after.dtype, STRING))
        if isinstance(type, ListType):
            if isinstance(before, tuple) and isinstance(after, tuple) and len(before) == len(after):
                return tuple([self(a, b, type.element) for a, b in zip(before, after, strict=True)])
        elif before == after and before.__class__ is after.__class__:
            return before
        self.forgotten.append(value := partial.unknown(type))
        self.changed = True
        return value


def _in_range(value: Int, low: Int, stop: Int) -> Truth:
    return all_of([compare(value, ">=", low), compare(value, "<", stop)])
