"""Finds valid calls, and the invalid ones next to them, from a definition and its rule alone.

A refused call is repaired step by step. The rule's last comparison says what it wanted, so the
step puts that value where the other one stands in the call; failing that, it redraws an argument
that the refusal depends on. A step is kept if the rule then gets at least as far. Valid calls that
show something new, in their arguments or in the rule's comparisons, are varied to give more.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, cast

from opdialect.checking.calls import (
    Call,
    extent,
    is_filled,
    replaced,
    shape_of,
    shapes_in,
    shifts,
    substitutions,
    tensors_in,
    with_item,
)
from opdialect.checking.drawing import Drawer
from opdialect.checking.probe import Comparison, Probe, Verdict
from opdialect.model.definition import Argument
from opdialect.model.nests import flatten
from opdialect.model.spec import TensorSpec
from opdialect.rules.arithmetic import FUNCTIONS

_STEPS_PER_CALL = 25
"""Runs of the rule that the search may spend for each call that is wanted."""
_PERSISTENCE = 12
"""How many times that budget it spends while it has too few calls."""
_FIRST_REPAIR, _LATER_REPAIR = 150, 30
_FEW = 10
_MIRRORED = str.maketrans("<>", "><")
_USUAL_ELEMENTS = 3000
_USUAL_STEP = 17
_LARGEST_RUN = 1 << 20
"""Elements of a tensor that a kernel is given or asked for."""


@dataclass
class Sample:
    valid: list[Call] = field(default_factory=list)
    """Those that showed something new come first."""
    refused: list[Call] = field(default_factory=list)
    """A few for each place where the rule refuses."""
    is_enough: bool = True
    obstacle: str = ""
    """The refusal at the furthest point that a failed repair reached."""


class Search:
    def __init__(
        self, probe: Probe, random: Random, constants: Iterable[Any] = (), is_run: bool = True
    ) -> None:
        """Calls that are not going to be run may have tensors of any size."""
        self.probe = probe
        self._is_run = is_run
        self._largest = 4096 if is_run else 2**40
        self.draw = Drawer(probe.definition, [*probe.constants, *constants], self._largest, random)
        self._steps = 0
        self._refused: dict[int, list[Call]] = {}

    def sample(self, wanted: int) -> Sample:
        draw, budget = self.draw, wanted * _STEPS_PER_CALL
        found: dict[Call, Verdict] = {}
        novel: list[Call] = []
        parents: list[Call] = []
        seen: set[Hashable] = set()
        starts = arrivals = oversized = 0
        furthest = Verdict(None, "its tensors would be too large", -1)
        while len(found) < wanted:
            is_enough = len(found) >= min(_FEW, wanted) or arrivals * 4 > starts + _FEW
            if self._steps > budget * (1 if is_enough else _PERSISTENCE):
                break
            # Fresh starts give variety, but where they are dear they get only part of the budget.
            if is_fresh := not parents or draw.chance(0.5 * (arrivals + 1) / (starts + 1) + 0.02):
                call, verdict = self.repair(draw.call(), _FIRST_REPAIR)
                starts += 1
            else:
                parent = draw.pick(parents)
                call, verdict = self._offspring(parent, found[parent])
            if verdict.refusal is not None:
                furthest = max(furthest, verdict, key=lambda each: each.progress)
            elif self.is_affordable(call, verdict, len(found) < _FEW < oversized):
                arrivals += is_fresh
                if call not in found:
                    found[call] = verdict
                    if is_novel := not seen.issuperset(traits := [*_traits(call, verdict)]):
                        seen.update(traits)
                        novel.append(call)
                    if not parents or ((is_novel or is_fresh) and is_filled(call)):
                        parents.append(call)
            else:
                oversized += 1
        # Few calls are enough if fresh starts keep arriving at them: there are no others.
        is_enough = len(found) >= min(_FEW, wanted) or arrivals * 4 > starts
        refused = [call for calls in self._refused.values() for call in calls]
        valid = [*dict.fromkeys([*novel, *found])]
        return Sample(valid, refused, is_enough, furthest.refusal or "")

    def repair(self, call: Call, steps: int, pinned: int | None = None) -> tuple[Call, Verdict]:
        """Edits `call` until it is valid, keeping what is special about the argument `pinned`."""
        verdict = self._judge(call)
        for _ in range(steps):
            if verdict.refusal is None or not call:
                break
            candidate = self._step(call, verdict)
            is_unpinned = pinned is not None and not _is_alike(call[pinned], candidate[pinned])
            if is_unpinned or candidate == call:
                continue
            # Empty tensors meet most conditions, and test least.
            if not is_filled(candidate) and is_filled(call) and self.draw.chance(0.9):
                continue
            after = self._judge(candidate)
            if (
                after.refusal is None
                or after.progress >= verdict.progress
                or len(after.comparisons) > len(verdict.comparisons)
            ):
                call, verdict = candidate, after
        return call, verdict

    def violations(self, call: Call) -> Iterator[Call]:
        """Variations of a valid call that a declared constraint refuses."""
        for at, argument in enumerate(self.draw.arguments):
            for value in self.draw.violations(argument, call[at]):
                verdict = self.probe(candidate := with_item(call, at, value))
                if verdict.refusal is not None and not verdict.progress:
                    yield candidate

    def _judge(self, call: Call) -> Verdict:
        self._steps += 1
        verdict = self.probe(call)
        if verdict.progress:
            kept = self._refused.setdefault(verdict.progress, [])
            if not self._is_run or (len(kept) < 3 and self.is_affordable(call, verdict, False)):
                kept.append(call)
        return verdict

    def is_affordable(self, call: Call, verdict: Verdict, is_needed: bool) -> bool:
        """Large calls are needed only for an operator that seems to take no others."""
        if not self._is_run:
            return True
        if not is_needed and any(map(_has_long_step, self.draw.arguments, call)):
            return False
        shapes = shapes_in(call) + [result.shape for result in flatten(verdict.results)]
        limit = _LARGEST_RUN if is_needed else _USUAL_ELEMENTS
        return sum(map(extent, shapes)) <= limit

    def _offspring(self, parent: Call, verdict: Verdict) -> tuple[Call, Verdict]:
        draw, pinned = self.draw, None
        tensors = tensors_in(parent)
        model = draw.pick(tensors) if tensors else None
        if verdict.comparisons and draw.chance(0.2):
            call = self._answer(parent, draw.pick(verdict.comparisons), range(len(parent)))
        elif model and draw.chance(0.12):
            call = replaced(parent, model.dtype, draw.dtype())
        elif model and model.shape and draw.chance(0.15):
            size = 0 if draw.chance(0.3) else draw.size(())
            call = replaced(parent, draw.pick(model.shape), size)
        elif parent:
            pinned = draw.pick(range(len(parent)))
            call = self._varied(parent, pinned)
        else:
            call = parent
        return self.repair(call, _LATER_REPAIR, pinned)

    def _varied(self, call: Call, at: int) -> Call:
        return with_item(call, at, self.draw.varied(self.draw.arguments[at], call[at], call))

    def _step(self, call: Call, verdict: Verdict) -> Call:
        draw = self.draw
        suspects = range(len(call)) if draw.chance(0.1) else self.probe.suspects(verdict)
        if verdict.comparisons and draw.chance(0.65):
            recent = verdict.comparisons[-1 if draw.chance(0.7) else -4 :]
            if (answer := self._answer(call, draw.pick(recent), suspects)) != call:
                return answer
        return self._varied(call, draw.pick(suspects))

    def _answer(self, call: Call, comparison: Comparison, suspects: Sequence[int]) -> Call:
        """Changes one side of a comparison, wherever in the call it may have come from."""
        draw, (old, new) = self.draw, self._turned(comparison)
        is_whole = type(old) is int
        if type(old) is not type(new) or type(old) is bool:
            return call
        if is_whole and abs(new) > self._largest:
            return call
        if type(old) is str and draw.chance(0.5):
            return replaced(call, old, new)
        options = [(at, each) for at in suspects for each in substitutions(call[at], old, new)]
        # A value that was computed stands nowhere, but may follow a size or an attribute.
        if is_whole and (not options or draw.chance(0.2)) and abs(new - old) <= self._largest:
            step = (new - old) * draw.pick((1, 1, -1))
            options = [(at, each) for at in suspects for each in shifts(call[at], step)]
        return with_item(call, *draw.pick(options)) if options else call

    def _turned(self, comparison: Comparison) -> tuple[Any, Any]:
        """One side, and the value next to the other side that would change the outcome."""
        draw, (site, old, new) = self.draw, comparison
        symbol = self.probe.symbol(site)
        if type(old) is tuple and type(new) is not tuple:
            old, new = new, draw.pick(old or (new,))
        elif draw.chance(0.5):
            old, new, symbol = new, old, symbol.translate(_MIRRORED)
        if type(old) is tuple and type(new) is tuple and old and new and draw.chance(0.25):
            at = -1 - draw.pick(range(min(len(old), len(new))))
            old, new = old[at], new[at]
        if type(old) in (int, float) and type(new) is type(old):
            holds, bound = FUNCTIONS[symbol], cast(float, new)
            near = (bound - 1, bound, bound + 1)
            new = draw.pick([n for n in near if holds(n, bound) != holds(old, bound)] or near)
        return old, new


def _has_long_step(argument: Argument, value: Any) -> bool:
    """A padding or a dilation can make a kernel's temporaries huge though its result is small."""
    if not argument.depth or argument.is_operand or value is argument.default:
        return False
    members = value if type(value) is tuple else (value,)
    return any(type(member) is int and abs(member) > _USUAL_STEP for member in members)


def _is_alike(before: Any, after: Any) -> bool:
    """Tensors and lists may be reshaped, but stay present. Anything else stays as it is."""
    is_reshapable = isinstance(before, TensorSpec | tuple)
    return type(after) is type(before) if is_reshapable else after == before


def _traits(call: Call, verdict: Verdict) -> Iterator[Hashable]:
    """What a call covers: the class of each argument, and the outcome of each comparison."""
    for at, value in enumerate(call):
        if type(value) is TensorSpec:
            shape = shape_of(value)
            yield from ((at, value.dtype), (at, "rank", len(shape)), (at, 0 in shape, 1 in shape))
        elif type(value) is tuple:
            yield at, "length", len(value)
            yield from ((at, "member", _class_of(member)) for member in value)
        else:
            yield at, _class_of(value)
    for site, left, right in verdict.comparisons:
        if type(left) is tuple and type(right) is not tuple:
            yield "site", site, right in left
        else:
            yield "site", site, left == right, type(left) in (int, float) and left < right


def _class_of(value: Any) -> Hashable:
    if type(value) in (int, float):
        return type(value), value < 0, value == 0, value == 1
    return 0 in shape_of(value) if type(value) is TensorSpec else value
