"""The results of a call whose arguments may have known contents, with the contents of its own.

A rule still reads no tensor. Where a tensor is given for a number or a list, the rule gets the
elements in its place. See `element_rules` for how elements get from arguments to results.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

from xdsl.ir import Operation, Region

from opdialect.dialects.opdef.regions import ApplyOp, applications
from opdialect.model import sizes, unknown_sizes
from opdialect.model.conversions import Unknown
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.sizes import Size
from opdialect.model.vocabulary import Tensor
from opdialect.operators import contents
from opdialect.operators.contents import Contents, NoKey, is_small, sizes_in, value_key
from opdialect.operators.element_rules import ELEMENT_RULES, NotKnown, Place
from opdialect.operators.inference import Inference
from opdialect.operators.memo import remember
from opdialect.operators.uses import members_of
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.facts import Condition
from opdialect.rules.interpreter import Interpreter
from opdialect.rules.partial import Real, partial_tensor

Results = Sequence[Any]
"""As `Inference.results` gives them."""

_UNKNOWNS_OF_KIND = {
    Kind.BOOL: Condition,
    Kind.INT: Size,
    Kind.FLOAT: Real,
    Kind.NUMBER: Size | Real,
}


class Follower:
    def __init__(
        self,
        inference: Inference,
        body: Callable[[], Region | None],
        callee: Callable[[str], "Follower"],
    ) -> None:
        """`callee` finds the operators that the body calls."""
        self._inference = inference
        self._definition = inference.definition
        self._body = body
        self._callee = callee
        self._shapes: dict[Hashable, Results] = {}
        self._contents: dict[Hashable, Results] = {}

    def shapes(self, given: Sequence[Any]) -> Results:
        """Its results as far as types tell them."""
        arguments = self._with_numbers(given)
        if self._inference.rule is not None:
            arguments = contents.without_contents(arguments)
        return _remembered(self._shapes, self._infer, arguments)

    def results(self, given: Sequence[Any]) -> Results:
        """As `shapes`, with the contents of the small results."""
        found = self.shapes(given)
        if not any(is_small(each.shape, each.dtype) for each in _tensors(found)):
            return found
        arguments = self._with_numbers(given)
        return _remembered(self._contents, lambda _: self._filled(found, arguments), arguments)

    def _with_numbers(self, given: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(map(as_argument, self._definition.arguments, given))

    def _infer(self, arguments: Sequence[Any]) -> Results:
        since = next(unknown_sizes.serials)
        if self._inference.rule is None and self._body() is not None:
            found = self.run_body(arguments)
        else:
            found = self._inference.rule_results(self.prepared(arguments))
        pairs = zip(self._definition.arguments, arguments, strict=True)
        reads_data = any(_is_data(value) for each, value in pairs if each.kind is not Kind.TENSOR)
        return [_marked(entry, since if reads_data else None) for entry in found]

    def prepared(self, given: Sequence[Any]) -> list[Any]:
        """The arguments as the rule sees them."""
        arguments = contents.without_contents(self._with_numbers(given))
        pairs = zip(self._definition.arguments, arguments, strict=True)
        return self._inference.prepare(
            [_sampled(value) if each.kind is Kind.TENSOR else value for each, value in pairs]
        )

    def _filled(self, found: Results, arguments: Sequence[Any]) -> Results:
        rule = ELEMENT_RULES.get(self._definition.op_name)
        positions = {each.name: at for at, each in enumerate(self._definition.arguments)}
        if rule is not None and all(name in positions for name in rule.arguments):
            values = [self._converted(positions[name], arguments) for name in rule.arguments]
            return [_by_rule(entry, rule.function, values) for entry in found]
        if self._inference.rule is None or self._body() is None or self._writes:
            return found
        return [*map(_agreeing, found, self.run_body(arguments))]

    def _converted(self, position: int, arguments: Sequence[Any]) -> Any:
        if self._definition.arguments[position].kind is Kind.TENSOR:
            return arguments[position]
        return self._inference.convert(position, contents.without_contents(arguments[position]))

    @cached_property
    def _writes(self) -> bool:
        return any(call.writes for call in applications(self._body()))

    def run_body(self, given: Sequence[Any]) -> Results:
        body = self._body()
        assert body is not None
        arguments = self.prepared(given)
        if not self._writes:
            arguments = [*map(_promoted, given, arguments)]
        names = [argument.name for argument in self._definition.arguments]
        interpreter = _BodyInterpreter(Origins(body, names), self._callee, not self._writes)
        return [
            _resolved(value, interpreter) if result.kind is Kind.TENSOR else None
            for result, value in zip(
                self._definition.results, interpreter.run(body.block, arguments), strict=True
            )
        ]


class _BodyInterpreter(Interpreter):
    def __init__(
        self, origins: Origins, callee: Callable[[str], Follower], follows_contents: bool
    ) -> None:
        super().__init__(origins)
        self._callee = callee
        self._follows_contents = follows_contents

    def evaluate(self, op: Operation) -> None:
        if not isinstance(op, ApplyOp):
            super().evaluate(op)
            return
        callee = self._callee(op.operator)
        given = [_resolved(value, self) for value in self.operands_of(op)]
        if any(map(_is_undecided, given)):
            found = [None] * len(op.results)
        else:
            infer = callee.results if self._follows_contents else callee.shapes
            try:
                found = infer(given)
            except OperatorError as error:
                raise error.within(op.operator.partition(".")[2]) from None
        for result, value in zip(op.results, found, strict=True):
            known = value if self._follows_contents else contents.without_contents(value)
            self.values[result] = partial.unknown(result.type) if value is None else known


def _is_undecided(argument: Any) -> bool:
    """Whether only a run tells which tensors it holds."""
    if isinstance(argument, partial.Unsized):
        return isinstance(argument.element, Tensor)
    return isinstance(argument, partial.Maybe) and isinstance(argument.value, Tensor)


def _resolved(value: Any, interpreter: Interpreter) -> Any:
    if isinstance(value, tuple):
        return tuple([_resolved(member, interpreter) for member in value])
    return value if isinstance(value, Contents) else partial.resolve_all(value, interpreter.facts)


def _sampled(tensor: Any) -> Any:
    """Of a number that is given for a tensor, only its kind matters to a rule."""
    if isinstance(tensor, tuple):
        return tuple(map(_sampled, tensor))
    sample = partial.sample_of(tensor)
    return partial_tensor((), sample) if isinstance(sample, partial.Opaque) else sample


def as_argument(argument: Argument, given: Any) -> Any:
    """The elements of a tensor that is given for a number or a list, where they can stand in."""
    if not isinstance(given, Contents) or "tensor" not in argument.casts or argument.is_operand:
        return given
    unknowns = _UNKNOWNS_OF_KIND.get(argument.kind.base, ())
    if any(isinstance(each, Unknown) and not isinstance(each, unknowns) for each in given.elements):
        return given
    if argument.depth == 1 and given.ndim <= 1:
        return given.elements
    return given.elements[0] if not argument.depth and given.shape in ((), (1,)) else given


def _remembered(
    memo: dict[Hashable, Results], infer: Callable[[Any], Results], arguments: tuple[Any, ...]
) -> Results:
    """Results that hold a new unknown are not kept, since each call has unknowns of its own."""
    try:
        key = value_key(arguments)
    except NoKey:
        return infer(arguments)
    if (found := memo.get(key)) is None:
        since = next(unknown_sizes.serials)
        found = tuple(infer(arguments))
        if _has_key(found) and all(size.serial < since for size in sizes_in(found)):
            remember(memo, key, found)
    return found


def _has_key(value: Any) -> bool:
    try:
        value_key(value)
    except NoKey:
        return False
    return True


def _tensors(found: Results) -> list[Tensor]:
    return [each for entry in found for each in members_of(entry) if isinstance(each, Tensor)]


def _is_data(argument: Any) -> bool:
    return isinstance(argument, Tensor) or any(size.is_from_data for size in sizes_in(argument))


def _marked(value: Any, since: int | None) -> Any:
    """Marks the sizes that depend on the data: those that a compiled rule gives as None, and the
    unknowns that were made from `since` on."""
    if isinstance(value, tuple):
        return tuple([_marked(member, since) for member in value])
    if type(value) is not Tensor or not isinstance(value.shape, tuple):
        return value

    def marked(size: Any) -> sizes.Int:
        if size is None:
            return unknown_sizes.from_data()
        is_new = isinstance(size, Size) and since is not None and size.serial > since
        return unknown_sizes.from_data(*size.bounds) if is_new and not size.is_from_data else size

    return partial_tensor(tuple(map(marked, value.shape)), value.dtype)


def _by_rule(entry: Any, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """One result, or list of them, with its contents."""
    tensors = _tensors([entry])
    if not tensors or not all(is_small(each.shape, each.dtype) for each in tensors):
        return entry

    def element(place: Place) -> contents.Element:
        try:
            return contents.stored(function(place, *arguments), place.dtype)
        except NotKnown:
            return contents.unknown_element(place.dtype)

    filled: list[Contents] = []
    for tensor in tensors:
        earlier, indices = [each.shape for each in filled], contents.indices(tensor.shape)
        places = [Place(index, at, tensor.dtype, earlier) for at, index in enumerate(indices)]
        filled.append(Contents(tensor.shape, tensor.dtype, [*map(element, places)]))
    return tuple(filled) if isinstance(entry, tuple) else filled[0]


def _agreeing(by_rule: Any, by_body: Any) -> Any:
    """An author's own rule takes precedence over the body."""
    if isinstance(by_rule, tuple) and isinstance(by_body, tuple) and len(by_rule) == len(by_body):
        return tuple(map(_agreeing, by_rule, by_body))
    if not (isinstance(by_rule, Tensor) and isinstance(by_body, Contents)):
        return by_rule
    is_alike = (by_rule.shape, by_rule.dtype) == (by_body.shape, by_body.dtype)
    return by_body if is_alike else by_rule


def _promoted(given: Any, prepared: Any) -> Any:
    """`prepared`, with the elements that it had before conversion and promotion."""
    if isinstance(given, tuple) and isinstance(prepared, tuple) and len(given) == len(prepared):
        return tuple(map(_promoted, given, prepared))
    if not (isinstance(prepared, Tensor) and is_small(prepared.shape, prepared.dtype)):
        return prepared
    if isinstance(given, Contents):
        elements = [contents.stored(each, prepared.dtype) for each in given.elements]
        return Contents(prepared.shape, prepared.dtype, elements)
    if isinstance(given, int | float | Size) and contents.stored(given, prepared.dtype) == given:
        return Contents((), prepared.dtype, [contents.stored(given, prepared.dtype)])
    return prepared
