"""Searches for calls that two versions of an operator treat differently."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from opdialect.api.operator import Operator
from opdialect.checking.calls import (
    Call,
    extent,
    is_filled,
    shapes_in,
    with_item,
)
from opdialect.checking.contents import admits, arrays_in
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.kernels import agree
from opdialect.checking.probe import Verdict
from opdialect.checking.search import Search
from opdialect.checking.shrinking import shrink
from opdialect.checking.signatures import counterparts
from opdialect.checking.spelling import arguments_text, type_text, value_text
from opdialect.model.definition import ABSENT, Definition
from opdialect.runtime.dispatch import NoKernelError

_CALLS_FOR_RULES, _CALLS_FOR_EXAMPLES = 1500, 100
_KERNEL_CALLS = 40


class Counterexample(NamedTuple):
    call: str
    before: str = ""
    after: str = ""
    """What each version makes of the call; empty if neither rules nor kernels can tell."""


class Counterexamples:
    """Calls are in the old version's terms, except where they are named otherwise."""

    def __init__(self, old: Operator, new: Operator, seed: int) -> None:
        self._old, self._new = Harness(old, "", seed), Harness(new, "", seed)
        self._places = counterparts(old.definition, new.definition)
        self._sources = {after: before for before, after in self._places.items()}

    def of_rules(self, is_narrowed: bool) -> Counterexample | None:
        """With `is_narrowed`, the calls that a new declared constraint refuses are already told."""

        def show(call: Call) -> Counterexample | None:
            after = self._new.probe(self._forward(call))
            is_told = is_narrowed and after.refusal is not None and not after.progress
            return None if is_told else self._disagreement(call, after)

        return self._least(self._thorough_calls(), show)

    def of_refusal(self, start: str) -> Counterexample | None:
        """A call that a new declaration refuses with a message that begins with `start`."""

        def show(call: Call) -> Counterexample | None:
            after = self._new.probe(self._forward(call))
            is_refused = not after.progress and (after.refusal or "").startswith(start)
            return self._disagreement(call, after) if is_refused else None

        return self._least(self._calls, show)

    def of_default(self, name: str) -> Counterexample | None:
        """A call that leaves `name` out: if it can be, one whose types or values then differ."""
        at = [argument.name for argument in self._old.definition.arguments].index(name)
        was = self._old.definition.arguments[at].default
        now = self._new.definition.arguments[self._places[at]].default
        repair = self._old.search.repair
        repairs = (repair(with_item(each, at, was), 30, pinned=at) for each in self._calls)
        calls = [call for call, verdict in repairs if verdict.refusal is None and call[at] is was]

        def forward(call: Call) -> Call:
            return self._forward(with_item(call, at, now))

        def by_rules(call: Call) -> Counterexample | None:
            omitted, explicit = map(self._new.probe, (forward(call), self._forward(call)))
            differs = _outcome_text(omitted) != _outcome_text(explicit)
            return self._disagreement(call, omitted) if differs and call[at] is was else None

        def by_kernels(call: Call) -> Counterexample | None:
            return self._other_values(call, forward) if call[at] is was else None

        def awkwardness(call: Call) -> tuple[bool, bool, int]:
            is_refused = not self._new.is_valid(self._forward(call))
            return is_refused, not _is_roomy(call), len(self._text(call))

        plain = sorted(calls, key=awkwardness)
        found = now is not ABSENT and (
            self._least(plain, by_rules)
            or self._least(plain[:_KERNEL_CALLS], by_kernels, is_run=True)
        )
        return found or (Counterexample(self._text(plain[0])) if plain else None)

    @cached_property
    def _calls(self) -> list[Call]:
        return self._old.search.sample(_CALLS_FOR_EXAMPLES).valid

    def _thorough_calls(self) -> Iterator[Call]:
        """Those of the old rule, then those on either side of the new rule's conditions."""
        constants = [*self._old.probe.constants, *self._new.probe.constants]
        yield from self._calls
        for harness in (self._old, self._new):
            search = Search(harness.probe, harness.random, constants, is_run=False)
            sample = search.sample(_CALLS_FOR_RULES)
            for call in (*sample.valid, *sample.refused):
                yield call if harness is self._old else self._backward(call)

    def _forward(self, call: Call) -> Call:
        return _moved(call, self._sources, self._new.definition)

    def _backward(self, call: Call) -> Call:
        return _moved(call, self._places, self._old.definition)

    def _least(
        self,
        calls: Iterable[Call],
        show: Callable[[Call], Counterexample | None],
        is_run: bool = False,
    ) -> Counterexample | None:
        """None as well if one version has an argument for which the other has nothing."""
        for call in calls:
            if ABSENT not in (*call, *self._forward(call)) and (example := show(call)):
                search = Search(self._old.probe, self._old.random, is_run=is_run)
                return shrink(search, call, example, show)
        return None

    def _disagreement(self, call: Call, after: Verdict) -> Counterexample | None:
        before = self._old.probe(call)
        if before.refusal is not None:
            return None
        is_open = before.results is None or after.results is None
        # A size that depended on the data may become known.
        if after.refusal is None and (is_open or admits(before.results, after.results)):
            return None
        return Counterexample(self._text(call), _outcome_text(before), _outcome_text(after))

    def _other_values(self, call: Call, forward: Callable[[Call], Call]) -> Counterexample | None:
        try:
            before = self._old.accepted_run(call)
            after = self._new.run(forward(before.values))
        except (Fault, NoKernelError):
            return None
        results_only = before._replace(given=()), after._replace(given=())
        if before.refusal or after.refusal or agree(*results_only):
            return None
        texts = (", ".join(map(value_text, arrays_in(run.results))) for run in (before, after))
        return Counterexample(self._text(before.values), *texts)

    def _text(self, call: Call) -> str:
        return f"{self._old.definition.name}({arguments_text(self._old.definition, call)})"


def _moved(call: Call, sources: Mapping[int, int], to: Definition) -> Call:
    """`sources` has, for each position in `to` that gets no default, the position in `call`."""
    arguments = enumerate(to.arguments)
    return tuple(call[sources[at]] if at in sources else each.default for at, each in arguments)


def _is_roomy(call: Call) -> bool:
    """Vectors would not tell one axis from another."""
    shapes = shapes_in(call)
    return is_filled(call) and any(extent(shape) > max(shape, default=1) for shape in shapes)


def _outcome_text(verdict: Verdict) -> str:
    if verdict.refusal is not None:
        return f"refused: {verdict.refusal}"
    return ", ".join(map(type_text, verdict.results or ())) or "accepted"
