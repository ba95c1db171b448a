"""A shape functor, whose `calc` and `infer` both run the one region."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xdsl.ir import Attribute, Operation, Region

from opdialect.diagnostics import Report
from opdialect.dialects.shapecalc.functors import INPUT_TYPES, SHAPES, FunctorAttr
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.dialects.shapecalc.types import FLOAT, INT, SHAPE, holds
from opdialect.model import sizes, unknown_sizes
from opdialect.model.conversions import convert, refusal
from opdialect.model.definition import ABSENT, Value
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.model.kinds import Kind
from opdialect.operators.declaration_source import DeclarationSource
from opdialect.operators.packing import Packed
from opdialect.rules import partial
from opdialect.rules.callees import CalledFunctor, FunctorCallee
from opdialect.rules.runner import Runner

Positions = Sequence[Sequence[int]] | None


class FunctorBody(Packed):
    """What all the parameterisations of one functor share. It is compiled when first needed."""

    def __init__(self, name: str, load: Callable[[], FunctorOp]) -> None:
        self.name = name
        self.is_built_in = False
        self._load = load

    @cached_property
    def op(self) -> FunctorOp:
        return self._load()

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.op.body, [entry[0] for entry in self.op.takes + self.op.parameters])

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "is_built_in": self.is_built_in, "op": self.op}

    def __deepcopy__(self, memo: dict[int, Any]) -> "FunctorBody":
        return self


@dataclass(frozen=True, eq=False)
class Functor(DeclarationSource, FunctorCallee):
    """A named shape computation, with values for those of its parameters that are `given`."""

    body: FunctorBody
    given: Mapping[str, Value] = field(default_factory=dict[str, Value])

    @classmethod
    def of(cls, op: FunctorOp) -> "Functor":
        return cls(FunctorBody(op.sym_name.data, lambda: op))

    @property
    def name(self) -> str:
        return self.body.name

    @property
    def region(self) -> Region:
        return self.body.op.body

    @property
    def inputs(self) -> tuple[tuple[str, str], ...]:
        """The name and the kind of each."""
        return self.body.op.takes

    @cached_property
    def parameter_types(self) -> dict[str, Attribute]:
        names = [name for name, *_ in self.body.op.parameters]
        return dict(zip(names, self.region.block.arg_types[len(self.inputs) :], strict=True))

    @property
    def output_types(self) -> Sequence[Attribute]:
        return self.region.block.ops.last.operand_types  # pyright: ignore[reportOptionalMemberAccess]

    @property
    def has_varying_outputs(self) -> bool:
        return self.output_types == (SHAPES,)

    @cached_property
    def known_parameters(self) -> dict[str, Any]:
        """Each parameter's given value, or else its default, or else `ABSENT`."""
        declared = self.body.op.parameters
        return {name: self.given.get(name, *default or [ABSENT]) for name, *default in declared}

    @cached_property
    def parameters(self) -> dict[str, Value]:
        for name, value in self.known_parameters.items():
            if value is ABSENT:
                raise OperatorError(f"parameter '{name}' needs a value").within(self.name)
        return self.known_parameters

    @property
    def attribute(self) -> FunctorAttr:
        """Its name and parameters, from which a `FunctorRegistry` gives an equal functor back."""
        return FunctorAttr((self.name, tuple(self.parameters.items())))

    def with_parameters(self, /, **values: Any) -> "Functor":
        given = dict(self.given)
        for name, value in values.items():
            if (expected := self.parameter_types.get(name)) is None:
                hint = suggest(name, self.parameter_types)
                raise OperatorError(f"there is no parameter '{name}'{hint}").within(self.name)
            given[name] = (
                float(value) if (expected, type(value)) == (FLOAT, int) else _frozen(value)
            )
            if not holds(expected, given[name]):
                raise refusal(name, f"of type {expected}", value).within(self.name)
        return Functor(self.body, given)

    def __call__(self, /, *inputs: Any, **parameters: Any) -> Any:
        """Runs it as its Python function would, on one argument for each input."""
        functor = self.with_parameters(**parameters) if parameters else self
        outputs = functor._run(map(_nested, self.inputs, inputs), len(inputs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def calc(self, inputs: Sequence[Any], positions: Positions = None) -> list[tuple[int, ...]]:
        """The outputs for concrete `inputs`, each a shape, an int or an int list.

        `positions` holds, for each input of the functor, the places of its members in `inputs`.
        It can be left out unless two inputs are tuples.
        """

        def arguments() -> Iterable[Any]:
            for (name, kind), members in self._grouped(inputs, positions):
                yield _argument(name, kind, [_concrete(name, kind, each) for each in members])

        return [*self._flattened(self._run(arguments(), len(self.inputs)))]

    def infer(
        self,
        inputs: Sequence[Any],
        unknown_inputs: Collection[int] = (),
        positions: Positions = None,
    ) -> tuple[list[int], bool]:
        """Each output's length or -1, and whether the number of outputs is unknown.

        An unknown size is None, -1 or a name, and an unknown rank is None or `(-2,)`.
        `unknown_inputs` counts the functor's inputs: of these not even the length is known.
        Where the number of outputs is unknown, one length stands for all of them.
        """

        def arguments() -> Iterable[Any]:
            if stray := [at for at in unknown_inputs if at not in range(len(self.inputs))]:
                raise OperatorError(f"'unknown_inputs' has {stray[0]!r}, which is no input")
            for at, ((name, kind), members) in enumerate(self._grouped(inputs, positions)):
                if at not in unknown_inputs:
                    yield _argument(name, kind, [_partial(name, kind, each) for each in members])
                elif kind == "list<shape>" and members:
                    ranks = _partial(name, kind, members[0])
                    like = (
                        (unknown_sizes.fresh() for _ in ranks) if isinstance(ranks, tuple) else None
                    )
                    yield partial.Unsized(
                        unknown_sizes.fresh(), ranks if like is None else tuple(like)
                    )
                else:
                    yield partial.unknown(INPUT_TYPES[kind])

        outputs = self._flattened(self._run(arguments(), len(self.inputs)))
        is_unknown = isinstance(outputs, partial.Unsized)
        lengths = map(partial.length_of, [outputs.element] if is_unknown else outputs)
        return [length if isinstance(length, int) else -1 for length in lengths], is_unknown

    def group_sizes(self, count: int) -> list[int]:
        """How many of `count` flattened inputs each input takes, if there is only one way."""
        tuples = [INPUT_TYPES[kind] == SHAPES for _, kind in self.inputs]
        others = tuples.count(False)
        if count < others or (count > others and not any(tuples)):
            expected = f"{'at least ' * any(tuples)}{counted(others, 'input')}"
            raise OperatorError(f"expected {expected}, got {count}")
        if tuples.count(True) > 1:
            raise OperatorError("several inputs are tuples, so say which members each one has")
        return [count - others if is_tuple else 1 for is_tuple in tuples]

    def _grouped(self, inputs: Sequence[Any], positions: Positions) -> Iterable[Any]:
        if positions is None:
            places = iter(range(len(inputs)))
            positions = [[next(places) for _ in range(n)] for n in self.group_sizes(len(inputs))]
        places = convert("positions", positions, Kind.INT, 2)
        if len(places) != len(self.inputs):
            expected = counted(len(self.inputs), "list")
            raise OperatorError(f"'positions' must have {expected}, got {len(places)}")
        if stray := [at for group in places for at in group if not 0 <= at < len(inputs)]:
            raise OperatorError(f"position {stray[0]} is past the {counted(len(inputs), 'input')}")
        return zip(self.inputs, ([inputs[at] for at in group] for group in places), strict=True)

    def _run(self, arguments: Iterable[Any], count: int) -> Sequence[Any]:
        try:
            if count != len(self.inputs):
                raise OperatorError(f"expected {counted(len(self.inputs), 'input')}, got {count}")
            return self.body.runner(*arguments, *self.parameters.values())
        except OperatorError as error:
            raise error.within(self.name) from None

    def _flattened(self, outputs: Sequence[Any]) -> Any:
        if self.has_varying_outputs:
            return outputs[0]
        pairs = zip(outputs, self.output_types, strict=True)
        return [(output,) if type == INT else output for output, type in pairs]

    def called(self) -> CalledFunctor:
        return CalledFunctor(self.body.op, self.known_parameters)

    @property
    def is_built_in(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.body.is_built_in

    def declarations(self, report: Report) -> list[Operation]:
        """Values of parameters belong to calls, so a functor that has some declares nothing."""
        with report.collecting():
            return [] if self.given else [self.body.op.clone()]
        return []

    def __reduce__(self) -> tuple[Any, ...]:
        return Functor, (self.body, self.given)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Functor) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        values = (f"{k}={v!r}" for k, v in self.known_parameters.items() if v is not ABSENT)
        return f"<functor {self.name}({', '.join(values)})>"


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _nested(input: tuple[str, str], value: Any) -> Any:
    name, kind = input
    if INPUT_TYPES[kind] == SHAPES and not isinstance(value, list | tuple):
        raise refusal(name, "a tuple", value)
    members = value if INPUT_TYPES[kind] == SHAPES else [value]
    return _argument(name, kind, [_concrete(name, kind, member) for member in members])


def _concrete(name: str, kind: str, member: Any) -> tuple[int, ...]:
    is_shape = "shape" in kind
    member = getattr(member, "shape", member) if is_shape else member
    return convert(name, member, Kind.UNSIGNED if is_shape else Kind.INT, 1, ("int", "tensor"))


def _partial(name: str, kind: str, member: Any) -> Any:
    is_shape = "shape" in kind
    member = _frozen(getattr(member, "shape", member) if is_shape else member)
    if member is None or (is_shape and member == (-2,)):
        return partial.unknown_shape() if is_shape else partial.unknown(SHAPE)

    def size(entry: Any) -> Any:
        if is_shape and (entry is None or entry == -1):
            return unknown_sizes.fresh()
        if isinstance(entry, str):
            return sizes.parse_size(entry)
        return partial.unknown(INT) if entry is None else entry

    return _concrete(name, kind, tuple(map(size, member)) if isinstance(member, tuple) else member)


def _argument(name: str, kind: str, members: Sequence[Any]) -> Any:
    """An input's value in the region. The members of a tuple of ints join into one list."""
    if INPUT_TYPES[kind] == SHAPES:
        return tuple(members)
    if len(members) == 1:
        (items,) = members
    elif kind == "list<int>":
        is_sized = all(isinstance(member, tuple) for member in members)
        items = sum(members, ()) if is_sized else partial.unknown(SHAPE)
    else:
        raise OperatorError(f"'{name}' is no tuple, but has {len(members)} members")
    if kind != "int":
        return items
    if isinstance(items, tuple) and len(items) != 1:
        raise refusal(name, "an int", items)
    return items[0] if isinstance(items, tuple) else partial.unknown(INT)
