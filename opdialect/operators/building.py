"""Uses of operators, from arguments as a caller writes them.

A number or an array that stands for a tensor needs a constant, and a named size needs a
`shapecalc.calc`. Here those operations are called the use's helpers.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from xdsl.builder import Builder
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import LITERAL_TYPES
from opdialect.model.conversions import convert
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import NUMBER_KINDS, Kind
from opdialect.model.nests import flatten
from opdialect.model.sizes import Size
from opdialect.operators.analysis.known_values import KnownValues
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.named_sizes import GivenSize, size_calculation
from opdialect.operators.operations import is_tensor
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.rules.constants import constant_op

ResultTypes: TypeAlias = Sequence[Attribute | Sequence[Attribute] | None]


def build_use(
    schema: Schema,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] = {},
    result_types: ResultTypes | None = None,
    builder: Builder | None = None,
) -> OperatorUse:
    """`builder` inserts the helpers and then the use. Without it the use is left for the caller
    to insert, and each helper goes where it is visible wherever the use's operands are."""
    helpers: list[Operation] = []
    try:
        given = schema.bind(arguments, keywords)
        values = [value for value in flatten(list(given)) if isinstance(value, SSAValue)]
        point = builder.insertion_point if builder else None
        maker = _HelperMaker(helpers, values, point.block if point else _home_block(values))
        given = [*map(maker.argument, schema.definition.arguments, given)]
        if result_types is None:
            result_types = inferred_types(schema, given)
        points = [point or _point_for(helper, values) for helper in helpers]
        use = schema.build(given, result_types=result_types)
    except OperatorError as error:
        for helper in helpers:
            helper.erase()
        raise error.within(schema.definition.name) from None
    if builder:
        builder.insert([*helpers, use])
    else:
        for helper, point in zip(helpers, points, strict=True):
            Rewriter.insert_op(helper, point)
    return use


class _HelperMaker:
    def __init__(
        self, helpers: list[Operation], values: Sequence[SSAValue], block: Block | None
    ) -> None:
        self._block = block
        self._helpers = helpers
        self._values = values

    def argument(self, argument: Argument, given: Any) -> Any:
        """`given`, with a helper's result for whatever can be neither operand nor attribute."""
        if given is None or isinstance(given, SSAValue):
            return given
        is_list = isinstance(given, tuple | list)
        if argument.kind is Kind.TENSOR and argument.depth:
            return tuple([self._tensor(argument, each) for each in given]) if is_list else given
        if argument.kind is Kind.TENSOR:
            return self._tensor(argument, given)
        if argument.kind not in NUMBER_KINDS or argument.kind is Kind.BOOL:
            return given
        if not is_list:
            return self._sizes(given) if _is_computed(given) else given
        if not any(map(_is_computed, given)):
            return given
        return self._sizes(
            [each if _is_computed(each) else convert(argument.name, each, "int") for each in given]
        )

    def _tensor(self, argument: Argument, given: Any) -> SSAValue:
        if isinstance(given, SSAValue):
            return given
        if isinstance(given, Size):
            return self._sizes(given)
        if isinstance(given, Operation):
            raise OperatorError(f"'{argument.name}' is an operation; give one of its results")
        # These load NumPy, which a use on SSA values alone does not need.
        from numpy import ndarray

        from opdialect.operators.array_constants import dense_of_array
        from opdialect.runtime.numpy.arrays import weak_tensor

        value = weak_tensor(argument.name, given, argument.accepted_casts)
        if isinstance(value, ndarray):
            return self._add(arith.ConstantOp(dense_of_array(value)))
        number = convert(argument.name, value, "number")
        return self._add(constant_op(number, LITERAL_TYPES[type(number)]))

    def _sizes(self, sizes: GivenSize | Sequence[GivenSize]) -> SSAValue:
        return self._add(size_calculation(sizes, [*_parameters(self._block), *self._values]))

    def _add(self, helper: Operation) -> SSAValue:
        self._helpers.append(helper)
        return helper.results[0]


def _is_computed(size: object) -> bool:
    return isinstance(size, str | Size | SSAValue)


def inferred_types(schema: Schema, given: Sequence[Any]) -> ResultTypes:
    """Follows computed arguments back, as the verifier will."""
    operands, attributes = schema.form.spell(given)
    if DYNAMIC_ARGS not in attributes and all(map(is_tensor, operands)):
        return schema.calls.result_types(given, None)
    known = KnownValues(functors_behind(operands))
    known.evaluate_definitions(operands)
    draft = schema.op_class.create(operands=operands, attributes=attributes)
    try:
        return schema.calls.result_types(known.arguments_of(schema, draft), known.value_of)
    finally:
        draft.erase()


def functors_behind(values: Iterable[SSAValue]) -> FunctorRegistry:
    """Searches the module for its own functors only if a functor gives one of `values`."""
    for value in values:
        if isinstance(calc := value.owner, CalcOp) and calc.functor is not None:
            top = calc.get_toplevel_object()
            if isinstance(top, ModuleOp):
                return FunctorRegistry.of(None, top)
    return FunctorRegistry()


def _parameters(block: Block | None) -> Sequence[SSAValue]:
    """The arguments of the function that holds `block`."""
    op = block and block.parent_op()
    while op is not None and not isinstance(op, func.FuncOp):
        op = op.parent_op()
    return op.args if op else ()


def _block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def _first_placed(values: Iterable[SSAValue]) -> SSAValue | None:
    """One of `values` that is in a block. A value that is not yet in one stands for its inputs."""
    pending, seen = [*values], set()
    for value in pending:
        if _block_of(value) is not None:
            return value
        if isinstance(owner := value.owner, Operation) and owner not in seen:
            seen.add(owner)
            pending += owner.operands
    return None


def _home_block(values: Sequence[SSAValue]) -> Block | None:
    placed = _first_placed(values)
    return None if placed is None else _block_of(placed)


def _point_for(helper: Operation, values: Sequence[SSAValue]) -> InsertPoint:
    """Right after the last value that `helper` reads, or else after one of the use's `values`."""
    needed = [*helper.operands] or [_first_placed(values)]
    last = None
    for value in needed:
        if value is None or _block_of(value) is None:
            raise OperatorError(
                "no operand tells where its constants and sizes belong; "
                "call insert(builder, ...) in place of build(...)"
            )
        if last is None or _is_later(value, last):
            last = value
    assert last is not None
    owner = last.owner
    return InsertPoint.at_start(owner) if isinstance(owner, Block) else InsertPoint.after(owner)


def _is_later(value: SSAValue, other: SSAValue) -> bool:
    """Both are visible at one place, so the block of one holds the other."""
    block, others_block = _block_of(value), _block_of(other)
    assert block is not None and others_block is not None
    if block is not others_block:
        return others_block.is_ancestor(block)
    if isinstance(value.owner, Block) or isinstance(other.owner, Block):
        return isinstance(other.owner, Block)
    return other.owner.is_before_in_block(value.owner)
