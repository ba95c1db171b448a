"""Compiles a call of an operator inside a shape rule: its argument steps, then a copy of its rule.

What a step accepts is not decided here. A constant goes through `model.conversions`, as in a stub.
For a computed value, those functions are asked about a sample of its type, and only the tests of
its contents are left to the region.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from xdsl.ir import Operation, Region, SSAValue

from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.dialects.shapecalc import types
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT, NUMBER, STRING, TENSOR, Form
from opdialect.model import conversions, scalars, vocabulary
from opdialect.model.definition import Argument, Definition
from opdialect.model.dtypes import DTYPES, FOREIGN_DTYPES, SCALAR_DTYPES, list_dtype
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.python_text import python_identifiers
from opdialect.model.vocabulary import Tensor
from opdialect.rules.callees import CalledOperator
from opdialect.rules.compiler import intrinsics
from opdialect.rules.compiler.builder import (
    NUMERIC,
    RuleError,
    RuleValue,
    Truth,
    is_constant,
    is_optional,
    spell,
)
from opdialect.rules.compiler.intrinsics import INTRINSICS, Message
from opdialect.rules.compiler.members import Members
from opdialect.rules.compiler.semantics import UNROLLED, Semantics

_NUMBERS = (True, 1, 1.0)
_SAMPLES = {BOOL: True, INT: 1, FLOAT: 1.0, STRING: "float32", TENSOR: Tensor((), "int64")}


class UnreadContents(RuleError):
    """The callee's shapes depend on what a tensor holds."""


def inline_operator(
    build: Semantics,
    operator: CalledOperator,
    arguments: Sequence[RuleValue],
    keywords: Mapping[str, RuleValue],
) -> Sequence[SSAValue]:
    """Returns the tensor results."""
    definition = operator.definition
    if operator.rule is None:
        raise RuleError(f"'{definition.name}' has no shape rule to call")
    names = [argument.name for argument in definition.arguments]
    meant = dict(zip(python_identifiers(names), names, strict=True))
    try:
        given = operator.bind(arguments, {meant.get(key, key): v for key, v in keywords.items()})
        call = _Call(build, definition, operator.rule, dict(zip(names, given, strict=True)))
        return call.results()
    except OperatorError as error:
        raise RuleError(f"{definition.name}: {error}") from None


def check_constraints(
    build: Semantics, definition: Definition, arguments: Sequence[SSAValue]
) -> None:
    """Requires of arguments that are already converted what their constraints say."""
    names = [argument.name for argument in definition.arguments]
    call = _Call(build, definition, Region(), dict(zip(names, arguments, strict=True)))
    call.prefix = ""
    for step in argument_steps(definition)[0].ops:
        if isinstance(step, pyboost.CheckOp):
            call.take(step)


class _Call(Members):
    def __init__(
        self, build: Semantics, definition: Definition, rule: Region, given: dict[str, RuleValue]
    ) -> None:
        super().__init__(build)
        self.definition = definition
        self.rule = rule
        self.prefix = f"{definition.name}: "
        self.arguments = {argument.name: argument for argument in definition.arguments}
        self.given = given
        self.values = dict(given)
        """Of each argument, after the steps so far."""

    def results(self) -> Sequence[SSAValue]:
        steps, _ = argument_steps(self.definition)
        for step in steps.ops:
            self.take(step)
        operands = {
            name: self.build.value(self._settled(argument), types.port_type(argument))
            for name, argument in self.arguments.items()
        }
        results = self.build.copy_of(self.rule, [*operands.values()])
        self._check_numbers(operands, results)
        return results

    def take(self, step: Operation) -> None:
        match step:
            case pyboost.ArgumentOp() | pyboost.ContiguousOp():
                pass
            case pyboost.HandleOp(argument=pyboost.ArgumentOp(keyword=name)):
                handler = conversions.HANDLERS[step.handler]
                self.values[name] = self._handled(handler, self.values[name])
            case pyboost.ConvertOp(argument=pyboost.ArgumentOp(keyword=name)):
                self.values[name] = self._converted(self.arguments[name], self.values[name])
                self._check_contents(self.arguments[name])
            case pyboost.PromoteOp():
                members = [pyboost.argument_of(step, at) for at in range(len(step.operands))]
                self._promote([self.arguments[member.keyword] for member in members])
            case pyboost.CheckOp(argument=pyboost.ArgumentOp(keyword=name)):
                self._check(step, name, self._settled(self.arguments[name]))
            case _:
                raise AssertionError(f"{step.name} is no argument step")

    # Conversion

    def _handled(self, handler: Callable[[Any], Any], value: RuleValue) -> RuleValue:
        """A handler only picks and repeats elements, so running it on positions tells which."""
        build = self.build
        if is_constant(value) or isinstance(value, tuple):
            return handler(value)
        if is_optional(value):
            return self.unless_none(value, partial(self._handled, handler))
        if not self.is_list(value):
            return (value,) * len(handler(0)) if build.type_of(value) in NUMERIC else value
        items = handled = build.as_list(value)
        for length in range(UNROLLED):
            if (picks := handler(tuple(range(length)))) != tuple(range(length)):
                handled = build.branch(
                    build.compare(build.length(items), "==", length),
                    lambda picks=picks: tuple(build.item(items, at) for at in picks),
                    lambda otherwise=handled: otherwise,
                )
        return handled

    def _converted(self, argument: Argument, value: RuleValue) -> RuleValue:
        """A number that is given for a tensor stays a number."""
        if is_constant(value) and not argument.is_operand:
            return _convert_sample(argument, value)
        if value is None and argument.optional:
            return None
        if isinstance(value, SSAValue) and value.type == types.port_type(argument):
            return value
        if is_optional(value) and argument.optional:
            return self.unless_none(value, partial(self._converted, argument))
        value = self.build.present(value)
        samples = self._check_type(argument, value)
        if argument.kind is Kind.TENSOR:
            return self._as_tensors(argument, value, samples)
        if argument.kind in (Kind.ANY, Kind.VALUE):
            # A rule can only count such values, or ask whether they are None.
            return self._nested(value, argument.depth, lambda _: 0)
        if isinstance(value, SSAValue) and value.type == TENSOR:
            return self._unread_contents(argument)
        return self._nested(value, argument.depth, partial(self._cast, argument))

    def _check_type(self, argument: Argument, value: RuleValue) -> dict[str, Any]:
        """Returns a converted sample for each dtype that a `number` in `value` may have."""
        converted: dict[str, Any] = {}
        expectation = ""
        for number in _NUMBERS:
            try:
                sample = _convert_sample(argument, self._sample(value, number))
                converted[SCALAR_DTYPES[type(number)]] = sample
            except OperatorError as error:
                if is_constant(value):
                    raise
                expectation = _expectation(error)
        if not converted:
            found = types.required(self.build.type_of(self.given[argument.name]))
            raise OperatorError(f"{expectation}, got {spell(found)}")

        def check_kind(member: RuleValue) -> None:
            if self.build.type_of(member) == NUMBER:
                fits = self.build.compare(self.dtype(member), "in", tuple(converted))
                self._require(fits, expectation, member)

        if expectation:
            self.visit(value, check_kind)
        return converted

    def _sample(self, value: RuleValue, number: float) -> object:
        if is_constant(value):
            return value
        if isinstance(value, tuple):
            return tuple(self._sample(member, number) for member in value)
        form = Form.of(self.build.type_of(value))
        sample = number if form.element == NUMBER else _SAMPLES.get(form.element, object())
        for _ in range(form.depth):
            sample = (sample,)
        return sample

    def _as_tensors(
        self, argument: Argument, value: RuleValue, samples: dict[str, Any]
    ) -> RuleValue:
        build, sample = self.build, next(iter(samples.values()))
        if argument.depth:
            return self.as_tensors(value if self.is_list(value) else (value,))
        if self.is_list(value):
            return self.tensor((build.length(value),), list_dtype(sample))
        if is_constant(value):
            return sample
        if type(samples.get("int64")) is not float:
            return value
        # An int that is taken as a float counts as one in promotion.
        if build.type_of(value) != NUMBER:
            return 1.0
        is_int = build.compare(self.dtype(value), "==", "int64")
        return build.branch(is_int, lambda: 1.0, lambda: value)

    def _unread_contents(self, argument: Argument) -> RuleValue:
        """What stands for a number that was given as a tensor."""
        if self.rule.block.args[self.definition.arguments.index(argument)].first_use is not None:
            raise UnreadContents(
                f"{self.definition.name}: its shape rule reads '{argument.name}', but a rule "
                "cannot see what a tensor holds; pass a number or a list"
            )
        if argument.depth:
            return ()
        limits = (each for each in (argument.minimum, argument.maximum) if each is not None)
        return self._cast(argument, next(limits, False))

    def _nested(
        self, value: RuleValue, depth: int, convert: Callable[[RuleValue], RuleValue]
    ) -> RuleValue:
        """`value` in `depth` levels of lists, where one element stands for a list of it."""
        if not depth:
            return convert(value)
        items = value if self.is_list(value) else (value,)
        return self.build.map_list(items, lambda each: self._nested(each, depth - 1, convert))

    def _cast(self, argument: Argument, value: RuleValue) -> RuleValue:
        build = self.build
        if self.is_list(value):
            is_single = build.compare(build.length(value), "==", 1)
            self._require(is_single, f"'{argument.name}' must be one {argument.kind}", value)
            value = build.item(value, 0)
        wanted, value = Form.of(types.port_type(argument)).element, build.present(value)
        if wanted == BOOL:
            return build.truth(value)
        if wanted != INT:
            return build.value(value, wanted)
        whole = INTRINSICS[int](build, value)
        if build.type_of(value) in (FLOAT, NUMBER):
            is_whole = build.compare(whole, "==", value)
            self._require(is_whole, f"'{argument.name}' must be a whole number", value)
        return whole

    def _check_contents(self, argument: Argument) -> None:
        """Two kinds take only some of the values of their type."""
        name, value = argument.name, self.values[argument.name]
        if (lowest := argument.kind.lowest) is not None:
            wording = _wording(conversions.convert, name, lowest - 1, argument.kind)
            self._limit(value, ">=", lowest, wording)
        elif argument.kind is Kind.DTYPE and not argument.dtypes:
            expectation = _wording(conversions.dtype_name, name, None)
            self._limit(value, "in", DTYPES + FOREIGN_DTYPES, expectation)

    # Promotion

    def _promote(self, group: Sequence[Argument]) -> None:
        values = self.values
        members = [
            member
            for member in group
            if member.kind in (Kind.TENSOR, Kind.NUMBER) and values[member.name] is not None
        ]
        if len(members) < 2 and not any(member.depth for member in members):
            return
        common = None
        # Tensors meet first. Numbers then count only by their kinds.
        for member in sorted(members, key=lambda each: self.element(values[each.name]) != TENSOR):
            common = self._meet(common, values[member.name])
        for member in members:
            name, value = member.name, values[member.name]
            if member.written:
                self.visit(value, partial(self._check_written, name, common))
            elif member.kind is Kind.TENSOR:
                values[name] = self.map(value, lambda each: self.tensor(self.shape(each), common))

    def _meet(self, common: RuleValue, value: Any) -> RuleValue:
        """The dtype in which `value` meets `common`, which is None before the first member."""
        build = self.build
        so_far = "bool" if common is None else common
        if is_optional(value):
            return self.unless_none(value, partial(self._meet, common), otherwise=so_far)
        if self.is_list(value):
            return intrinsics.fold(build, value, so_far, self._meet)
        if build.type_of(value) != TENSOR:
            kind = type(value)(1) if is_constant(value) else value
            return INTRINSICS[vocabulary.promote](build, so_far, kind)
        dtype = self.dtype(value)
        return dtype if common is None else INTRINSICS[vocabulary.promote](build, common, dtype)

    def _check_written(self, name: str, common: RuleValue, tensor: RuleValue) -> None:
        dtype = self.dtype(tensor)
        start = f"{self.definition.name}: '{name}' is written in place, so its "
        is_kept = self.build.compare(dtype, "==", common)
        intrinsics.require(self.build, is_kept, Message([start, dtype, " cannot be ", common]))

    def _settled(self, argument: Argument) -> RuleValue:
        """Its value once promotion is over, when no number stands for a tensor any more."""
        value = self.values[argument.name]
        return self.as_tensors(value) if argument.kind is Kind.TENSOR else value

    # Constraints

    def _check(self, step: pyboost.CheckOp, name: str, value: RuleValue) -> None:
        dtypes, ranks, choices = step.dtypes, step.ranks, step.choices
        if is_constant(value):
            conversions.check_range(name, value, step.minimum, step.maximum)
            if choices:
                conversions.check_choice(name, value, choices)
            return
        if dtypes:
            expectation = _wording(conversions.check_dtype, name, "", dtypes)
            self._limit(value, "in", dtypes, expectation, self.dtype)
        if ranks:
            # An equality also tells inference the rank.
            symbol, bound = ("==", ranks[0]) if len(ranks) == 1 else ("in", ranks)
            expectation = _wording(conversions.check_rank, name, -1, ranks)
            self._limit(value, symbol, bound, expectation, self.rank)
        if step.minimum is not None:
            expectation = _wording(conversions.check_range, name, math.nan, step.minimum, None)
            self._limit(value, ">=", step.minimum, expectation)
        if step.maximum is not None:
            expectation = _wording(conversions.check_range, name, math.nan, None, step.maximum)
            self._limit(value, "<=", step.maximum, expectation)
        if choices:
            expectation = _wording(conversions.check_choice, name, "\0", choices)
            self._limit(value, "in", choices, expectation)

    def _limit(
        self,
        value: RuleValue,
        symbol: str,
        bound: RuleValue,
        expectation: str,
        measure: Callable[[RuleValue], RuleValue] = lambda member: member,
    ) -> None:
        """Requires `measure(member) symbol bound` of each tensor or scalar in `value`."""

        def check(member: RuleValue) -> None:
            found = measure(member)
            self._require(self.build.compare(found, symbol, bound), expectation, found)

        self.visit(value, check)

    def _check_numbers(self, operands: dict[str, SSAValue], results: Sequence[SSAValue]) -> None:
        """Refuses the dtypes that cannot hold a constant number, as `model.scalars` decides."""
        for name, argument in self.arguments.items():
            use = scalars.use_of(self.definition.op_name, name)
            is_judged = argument.is_operand or use is not scalars.Use.UNKNOWN
            if not is_judged or not conversions.is_number(self.given[name]):
                continue
            meets_result = use is scalars.Use.STORED or not argument.is_operand
            tensor = self.build.present(results[0] if meets_result else operands[name])
            number = _convert_sample(argument, self.given[name])
            refused = tuple(dtype for dtype in DTYPES if _is_refused(use, number, dtype))
            if refused and self.build.type_of(tensor) == TENSOR:
                dtype = self.dtype(tensor)
                start = f"{self.definition.name}: '{name}' is {number!r}, which "
                fits = self.build.compare(dtype, "not in", refused)
                intrinsics.require(self.build, fits, Message([start, dtype, " cannot hold"]))

    def _require(self, holds: Truth, expectation: str, found: RuleValue) -> None:
        message = Message([f"{self.prefix}{expectation}, got ", found])
        intrinsics.require(self.build, holds, message)


def _convert_sample(argument: Argument, value: Any) -> Any:
    """What `pyboost.convert` makes of a Python value, in which a `Tensor` stands for a tensor."""
    name, casts = argument.name, argument.accepted_casts
    if argument.kind is Kind.VALUE or (value is None and argument.optional):
        return value
    if argument.kind is not Kind.TENSOR:
        if not isinstance(value, Tensor):
            return conversions.convert(name, value, argument.kind, argument.depth, casts)
        if argument.kind is not Kind.ANY and "tensor" not in casts:
            raise conversions.refusal(name, f"a {argument.type_name}", value)
        return value

    def for_tensor(member: object) -> object:
        return member if isinstance(member, Tensor) else conversions.for_tensor(name, member, casts)

    if argument.depth and isinstance(value, tuple):
        return tuple(map(for_tensor, value))
    if argument.depth and "tensor" not in casts:
        raise conversions.refusal(name, "a list of tensors", value)
    return for_tensor(value)


def _wording(check: Callable[..., object], *failing: object) -> str:
    """What `check` expects, in its own words, which it gives on refusing these arguments."""
    try:
        check(*failing)
    except OperatorError as error:
        return _expectation(error)
    raise AssertionError("the sample has to fail the check")


def _expectation(error: OperatorError) -> str:
    """The message of a sample's refusal, without the sample."""
    return str(error).rpartition(", got ")[0] or str(error)


def _is_refused(use: scalars.Use, number: scalars.Number, dtype: str) -> bool:
    try:
        scalars.operand(use, "", number, dtype)
    except OperatorError:
        return True
    return False
