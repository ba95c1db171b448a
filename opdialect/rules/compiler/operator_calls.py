"""Compiles a call of an operator inside a shape rule: a stub's steps, then a copy of its rule.

What the steps do is not decided here. A constant goes through the functions that stubs and
inference use. For a computed value, those functions are asked about a sample of its type, and only
the tests of its contents are left to the region.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from xdsl.ir import SSAValue

from opdialect.dialects.shapecalc.types import (
    BOOL,
    FLOAT,
    INT,
    NUMBER,
    STRING,
    TENSOR,
    Form,
    OptionalType,
    port_type,
)
from opdialect.model import conversions, scalars, vocabulary
from opdialect.model.definition import Argument, Kind
from opdialect.model.dtypes import DTYPES, FOREIGN_DTYPES, SCALAR_DTYPES
from opdialect.model.errors import OperatorError
from opdialect.model.python_text import python_identifiers
from opdialect.model.vocabulary import Tensor
from opdialect.operators.functor_calls import copy_body
from opdialect.operators.inference import Inference
from opdialect.operators.operator import Schema
from opdialect.rules.compiler import intrinsics
from opdialect.rules.compiler.builder import NUMERIC, RuleError, is_constant, spell
from opdialect.rules.compiler.intrinsics import INTRINSICS, Message
from opdialect.rules.compiler.members import Members
from opdialect.rules.compiler.operators import UNROLLED, Operators

_NUMBERS = (True, 1, 1.0)
_SAMPLES = {BOOL: True, INT: 1, FLOAT: 1.0, STRING: "float32", TENSOR: Tensor((), "int64")}


def inline_operator(
    build: Operators, schema: Schema, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    definition = schema.definition
    if schema.rule is None:
        raise RuleError(f"'{definition.name}' has no shape rule to call")
    names = [argument.name for argument in definition.arguments]
    meant = dict(zip(python_identifiers(names), names, strict=True))
    try:
        given = schema.bind(arguments, {meant.get(key, key): v for key, v in keywords.items()})
        results = _Call(build, schema).results(given)
    except OperatorError as error:
        raise RuleError(f"{definition.name}: {error}") from None
    return results[0] if len(results) == 1 else tuple(results)


class _Call(Members):
    def __init__(self, build: Operators, schema: Schema) -> None:
        assert schema.rule is not None
        super().__init__(build)
        self.rule = schema.rule
        self.definition = definition = schema.definition
        self.arguments = definition.arguments
        unlimited = [
            replace(argument, minimum=None, maximum=None, choices=(), dtypes=())
            for argument in self.arguments
        ]
        self.by_type = Inference(replace(definition, arguments=tuple(unlimited)), None)
        """Refuses a sample for its type alone."""

    def results(self, given: Sequence[Any]) -> Sequence[SSAValue]:
        taken = [self._take(position, value) for position, value in enumerate(given)]
        names = [argument.name for argument in self.arguments]
        for group in self.definition.dtype_groups:
            self._promote([*map(names.index, group)], taken)
        operands = []
        for argument, value in zip(self.arguments, taken, strict=True):
            if argument.kind is Kind.TENSOR:
                value = self._alone(value)
            self._check(argument, value)
            operands.append(self.build.value(value, port_type(argument)))
        body, results = copy_body(self.rule, operands)
        for op in body:
            self.build.add(op)
        self._check_numbers(given, operands, results)
        return results

    # Conversion

    def _take(self, position: int, value: Any) -> Any:
        """The argument after its handler and its casts. A number for a tensor stays a number."""
        build, argument = self.build, self.arguments[position]
        if is_constant(value) and not argument.is_operand:
            return conversions.accept(argument, value)
        if value is None and argument.optional:
            return None
        is_ssa = isinstance(value, SSAValue)
        if is_ssa and value.type == port_type(argument) and not argument.handler:
            return value
        if is_ssa and isinstance(value.type, OptionalType):

            def present() -> Any:
                return self._take(position, build.present(value))

            is_none = build.is_none(value) if argument.optional else False
            return build.branch(is_none, lambda: None, present)
        samples = self._check_type(position, value)
        if argument.kind is Kind.TENSOR:
            return self._as_tensors(argument, value, samples)
        if argument.kind in (Kind.ANY, Kind.VALUE):
            # A rule can only count such values, or ask whether they are None.
            return self._nested(argument, value, argument.depth, lambda _: 0, keeps_lists=True)
        if is_ssa and value.type == TENSOR:
            return self._unread_contents(position)
        if argument.handler:
            value = self._handled(conversions.HANDLERS[argument.handler], value)
        return self._nested(argument, value, argument.depth, lambda x: self._cast(argument, x))

    def _check_type(self, position: int, value: Any) -> dict[str, Any]:
        """Returns a converted sample for each dtype that a `number` in `value` may have."""
        converted: dict[str, Any] = {}
        expectation = ""
        for number in _NUMBERS:
            try:
                sample = self.by_type.convert(position, self._sample(value, number))
                converted[SCALAR_DTYPES[type(number)]] = sample
            except OperatorError as error:
                if is_constant(value):
                    raise
                expectation = _expectation(error)
        if not converted:
            raise OperatorError(f"{expectation}, got {spell(self.build.type_of(value))}")

        def check_kind(member: Any) -> None:
            if self.build.type_of(member) == NUMBER:
                fits = self.build.compare(self.dtype(member), "in", tuple(converted))
                self._require(fits, expectation, member)

        if expectation:
            self.visit(value, check_kind)
        return converted

    def _sample(self, value: Any, number: float) -> Any:
        if is_constant(value):
            return value
        if isinstance(value, tuple):
            return tuple(self._sample(member, number) for member in value)
        form = Form.of(self.build.type_of(value))
        sample = number if form.element == NUMBER else _SAMPLES.get(form.element, object())
        for _ in range(form.depth):
            sample = (sample,)
        return sample

    def _as_tensors(self, argument: Argument, value: Any, samples: dict[str, Any]) -> Any:
        build, sample = self.build, next(iter(samples.values()))
        if argument.depth:
            return self._alone(value if self.is_list(value) else (value,))
        if self.is_list(value):
            return self.tensor((self.build.length(value),), sample.dtype)
        if is_constant(value):
            return sample
        if type(samples.get("int64")) is not float:
            return value
        # An int that is taken as a float counts as one in promotion.
        if build.type_of(value) != NUMBER:
            return 1.0
        is_int = build.compare(self.dtype(value), "==", "int64")
        return build.branch(is_int, lambda: 1.0, lambda: value)

    def _unread_contents(self, position: int) -> Any:
        """What stands for a number that was given as a tensor."""
        argument = self.arguments[position]
        if self.rule.block.args[position].first_use is not None:
            raise OperatorError(
                f"its shape rule reads '{argument.name}', but a rule cannot see what a tensor "
                "holds; pass a number or a list"
            )
        if argument.depth:
            return ()
        limits = (each for each in (argument.minimum, argument.maximum) if each is not None)
        return self._cast(argument, next(limits, False))

    def _handled(self, handler: Callable[[Any], Any], value: Any) -> Any:
        """A handler only picks and repeats elements, so running it on positions tells which."""
        build = self.build
        if isinstance(value, tuple):
            return handler(value)
        if not self.is_list(value):
            return (value,) * len(handler(0))
        items = handled = build.as_list(value)
        for length in range(UNROLLED):
            if (picks := handler(tuple(range(length)))) != tuple(range(length)):
                handled = build.branch(
                    build.compare(build.length(items), "==", length),
                    lambda picks=picks: tuple(build.item(items, at) for at in picks),
                    lambda otherwise=handled: otherwise,
                )
        return handled

    def _nested(
        self,
        argument: Argument,
        value: Any,
        depth: int,
        element: Callable[[Any], Any],
        keeps_lists: bool = False,
    ) -> Any:
        """`value` in `depth` levels of lists: one element stands for a list, and the reverse."""
        if depth:
            return self.map_list(
                value if self.is_list(value) else (value,),
                lambda each: self._nested(argument, each, depth - 1, element, keeps_lists),
            )
        if not keeps_lists and self.is_list(value):
            is_single = self.build.compare(self.build.length(value), "==", 1)
            self._require(is_single, f"'{argument.name}' must be one {argument.kind}", value)
            value = self.build.item(value, 0)
        return element(value)

    def _cast(self, argument: Argument, value: Any) -> Any:
        wanted, value = Form.of(port_type(argument)).element, self.build.present(value)
        if wanted == BOOL:
            return self.build.truth(value)
        if wanted == INT:
            whole = INTRINSICS[int](self.build, value)
            if self.build.type_of(value) in (FLOAT, NUMBER):
                is_whole = self.build.compare(whole, "==", value)
                self._require(is_whole, f"'{argument.name}' must be a whole number", value)
            return whole
        return self.build.value(value, wanted)

    # Promotion

    def _promote(self, group: Sequence[int], taken: list[Any]) -> None:
        members = [at for at in group if self.arguments[at].kind in (Kind.TENSOR, Kind.NUMBER)]
        members = [at for at in members if taken[at] is not None]
        if len(members) < 2 and not any(self.arguments[at].depth for at in members):
            return
        common: Any = None
        # Tensors meet first. Numbers then count only by their kinds.
        for at in sorted(members, key=lambda at: self.element(taken[at]) != TENSOR):
            common = self._meet(common, taken[at])
        for at in members:
            argument = self.arguments[at]
            if argument.written:
                self.visit(taken[at], lambda x, name=argument.name: self._keeps(name, x, common))
            elif argument.kind is Kind.TENSOR:
                taken[at] = self.map(taken[at], lambda x: self.tensor(self.shape(x), common))

    def _meet(self, common: Any, value: Any) -> Any:
        """The dtype in which `value` meets `common`, which is None before the first member."""
        build = self.build
        so_far = "bool" if common is None else common
        if self.is_optional(value):
            is_none = build.is_none(value)
            return build.branch(
                is_none, lambda: so_far, lambda: self._meet(common, build.present(value))
            )
        if self.is_list(value):
            return intrinsics.fold(build, value, so_far, self._meet)
        if build.type_of(value) != TENSOR:
            kind = type(value)(1) if is_constant(value) else value
            return INTRINSICS[vocabulary.promote](build, so_far, kind)
        dtype = self.dtype(value)
        return dtype if common is None else INTRINSICS[vocabulary.promote](build, common, dtype)

    def _keeps(self, name: str, written: Any, common: Any) -> None:
        dtype = self.dtype(written)
        message = [f"{self.definition.name}: '{name}' is written in place, so its ", dtype]
        is_kept = self.build.compare(dtype, "==", common)
        intrinsics.require(self.build, is_kept, Message([*message, " cannot be ", common]))

    def _alone(self, value: Any) -> Any:
        """Its numbers as the tensors that they are when no other decides their dtype."""
        if isinstance(value, tuple):
            return tuple(map(self._alone, value))
        if self.element(value) not in NUMERIC:
            return value
        return self.map(value, lambda number: self.tensor((), self.dtype(number)))

    # Constraints

    def _check(self, argument: Argument, value: Any) -> None:
        if not is_constant(value):
            for limit in _limits(argument):
                self.visit(value, partial(self._check_limit, limit))

    def _check_limit(self, limit: "_Limit", value: Any) -> None:
        measures = {"dtype": self.dtype, "rank": self.rank}
        found = measures[limit.measure](value) if limit.measure else value
        holds = self.build.compare(found, limit.comparison, limit.bound)
        self._require(holds, limit.expectation, found)

    def _check_numbers(
        self, given: Sequence[Any], operands: Sequence[SSAValue], results: Sequence[SSAValue]
    ) -> None:
        """Refuses the dtypes that cannot hold a constant number, as `model.scalars` decides."""
        for position, argument in enumerate(self.arguments):
            use = scalars.use_of(self.definition.op_name, argument.name)
            is_judged = argument.is_operand or use is not scalars.Use.UNKNOWN
            if not is_judged or not conversions.is_number(given[position]):
                continue
            meets_result = use is scalars.Use.STORED or not argument.is_operand
            tensor = self.build.present(results[0] if meets_result else operands[position])
            number = self.by_type.convert(position, given[position])
            refused = tuple(dtype for dtype in DTYPES if _is_refused(use, number, dtype))
            if refused and tensor.type == TENSOR:
                dtype = self.dtype(tensor)
                start = f"{self.definition.name}: '{argument.name}' is {number!r}, which "
                fits = self.build.compare(dtype, "not in", refused)
                intrinsics.require(self.build, fits, Message([start, dtype, " cannot hold"]))

    def _require(self, holds: Any, expectation: str, found: Any) -> None:
        message = Message([f"{self.definition.name}: {expectation}, got ", found])
        intrinsics.require(self.build, holds, message)


class _Limit(NamedTuple):
    """A test of each element of an argument, or of each tensor's dtype or rank."""

    measure: Literal["dtype", "rank"] | None
    comparison: str
    bound: Any
    expectation: str


def _limits(argument: Argument) -> Iterator[_Limit]:
    def wording(check: Callable[..., object], *failing: Any) -> str:
        try:
            check(argument.name, *failing)
        except OperatorError as error:
            return _expectation(error)
        raise AssertionError("the sample has to fail the check")

    dtypes, ranks = argument.dtypes, argument.ranks
    if argument.kind is Kind.TENSOR:
        if dtypes:
            yield _Limit("dtype", "in", dtypes, wording(conversions.check_dtype, "", dtypes))
        if ranks:
            # An equality also tells inference the rank.
            test = ("==", ranks[0]) if len(ranks) == 1 else ("in", ranks)
            yield _Limit("rank", *test, wording(conversions.check_rank, -1, ranks))
        return
    if argument.kind is Kind.UNSIGNED:
        yield _Limit(None, ">=", 0, wording(conversions.convert, -1, Kind.UNSIGNED))
    if (lowest := argument.minimum) is not None:
        yield _Limit(None, ">=", lowest, wording(conversions.check_range, math.nan, lowest, None))
    if (highest := argument.maximum) is not None:
        yield _Limit(None, "<=", highest, wording(conversions.check_range, math.nan, None, highest))
    if choices := argument.choices or dtypes:
        yield _Limit(None, "in", choices, wording(conversions.check_choice, "\0", choices))
    elif argument.kind is Kind.DTYPE:
        yield _Limit(None, "in", DTYPES + FOREIGN_DTYPES, wording(conversions.dtype_name, None))


def _expectation(error: OperatorError) -> str:
    """The message of a sample's refusal, without the sample."""
    return str(error).rpartition(", got ")[0] or str(error)


def _is_refused(use: scalars.Use, number: scalars.Number, dtype: str) -> bool:
    try:
        scalars.operand(use, "", number, dtype)
    except OperatorError:
        return True
    return False
