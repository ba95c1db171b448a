"""All the checks of one operator, in turn."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any, TypeAlias

from opdialect.checking import gradients, kernels
from opdialect.checking.bodies import Specification, has_more_than_a_body
from opdialect.checking.calls import Call, extent, is_filled, replaced, shapes_in
from opdialect.checking.contents import arrays_in
from opdialect.checking.fences import GuardedKernel
from opdialect.checking.findings import Finding, Outcome
from opdialect.checking.harness import Fault, Harness
from opdialect.checking.lengthening import LONG, long_calls
from opdialect.checking.mindspore import MindSpore
from opdialect.checking.precision import check_precision
from opdialect.checking.reference import Reference
from opdialect.checking.search import Sample
from opdialect.checking.shrinking import shrink
from opdialect.checking.unknowns import check_unknowns
from opdialect.checking.workers import Reached
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind
from opdialect.runtime.dispatch import NoKernelError

_RETRIES = 4
"""Draws of contents in which a smaller call gets to show the same fault."""
_LONG_CALLS = 4
_LONG_SIZES = (67, LONG, LONG + 1)
"""The odd ones leave a remainder to a loop that works in blocks."""
_LEAST_ACCEPTED = 0.1
"""The share of the valid calls for which contents must be found."""

Property: TypeAlias = Callable[[Harness, Call], Any]


class Examination:
    def __init__(self, harness: Harness, outcome: Outcome) -> None:
        self.harness = harness
        self.outcome = outcome

    def run(self, wanted: int, peer: MindSpore | None) -> None:
        harness, definition = self.harness, self.harness.definition
        ports = (*definition.arguments, *definition.results)
        if definition.regions or any(port.kind is Kind.VALUE for port in ports):
            self._report("coverage", "is not checked: it has regions or values that are no tensors")
            return
        sample = harness.search.sample(wanted)
        if not sample.is_enough or not sample.valid:
            found = counted(len(sample.valid), "valid call")
            self._report("coverage", f"found only {found}; the search stops at: {sample.obstacle}")
        if not sample.valid:
            return
        if harness.operator.schema.rule is None:
            self._skip("has no shape rule to compare results with")
        else:
            self._for_all(check_unknowns, sample.valid[: wanted // 4 + 1])
        if harness.operator.name not in harness.operator.library.stubs():
            self._report("coverage", "has no stub, so no call is run")
            return
        try:
            accepted = self._check_kernel([*islice(cycle(sample.valid), wanted)])
        except NoKernelError:
            if reason := harness.operator.schema.why_no_kernel:
                self._check_rule_only(sample, reason)
                return
            message = "has no kernel, so no call is run; attach one with @operator.kernel"
            self._report("coverage", message)
            return
        invalid = self._invalid_calls(sample)
        self.outcome.invalid = len(self._for_all(kernels.check_invalid, invalid, is_shrunk=False))
        kernel = harness.operator.library.stubs().get_kernel(harness.operator.name)
        if not self.outcome.errors and isinstance(kernel, GuardedKernel):
            self._check_compiled(kernel, accepted)
        if not self.outcome.errors and has_more_than_a_body(harness.operator):
            self._check_body(accepted[: wanted // 4 + 1])
        # A wrong kernel would only make the gradient look wrong as well.
        if not self.outcome.errors and definition.differentiable:
            self._check_gradient(accepted[: wanted // 2 + 1])
        if not self.outcome.errors:
            self._check_precision(accepted, wanted)
        if peer and accepted:
            self._compare(peer, accepted[: wanted // 4 + 1])

    def _invalid_calls(self, sample: Sample) -> list[Call]:
        return [*sample.refused, *self.harness.search.violations(sample.valid[0])]

    def _check_rule_only(self, sample: Sample, reason: str) -> None:
        self._for_all(kernels.check_guard, sample.valid)
        invalid = self._invalid_calls(sample)
        self.outcome.invalid = len(self._for_all(kernels.check_guard, invalid, is_shrunk=False))
        self.outcome.is_rule_only = True
        self._skip(f"{reason}, so only its shape rule is checked")

    def _check_kernel(self, calls: Sequence[Call]) -> list[Call]:
        """Gives the calls for which it found contents that the kernel takes."""
        harness = self.harness
        # The smallest come first, since a call that crashes or hangs is slow to shrink.
        runs = self._for_all(kernels.check_valid, sorted(calls, key=_size))
        order = {call: position for position, call in enumerate(dict.fromkeys(calls))}
        runs.sort(key=lambda pair: order[pair[0]])
        accepted = [call for call, run in runs if run.refusal is None]
        refused = [call for call, run in runs if run.refusal is not None]
        self.outcome.valid = len(accepted)
        # Empty tensors hold nothing to refuse, so they are no sign that good contents were found.
        full = [run for call, run in runs if is_filled(call)] or [run for _, run in runs]
        failures = [run for run in full if run.refusal is not None]
        if len(full) - len(failures) < _LEAST_ACCEPTED * len(full):
            counts = f"{len(failures)} of {counted(len(full), 'valid call')}"
            least = min(failures, key=lambda run: sum(each.size for each in arrays_in(run.values)))
            message = f"the kernel refuses {counts} with all data tried: {least.refusal}"
            self._report("coverage", message, harness.text(least.values))
        elif refused and harness.operator.schema.rule is not None:
            for call in accepted[:20]:
                with suppress(Fault):
                    any(harness.minds_contents for _ in harness.runs(call))
            if not harness.minds_contents:
                self._for_all(kernels.check_accepted, refused)
        return accepted

    def _check_compiled(self, kernel: GuardedKernel, calls: Sequence[Call]) -> None:
        """C++ has other code for each dtype, and often for long axes, so all those are compared."""
        harness = self.harness
        found = islice(long_calls(harness, calls), _LONG_CALLS)
        varied = (replaced(each.call, LONG, size) for each in found for size in _LONG_SIZES)
        long = [*filter(harness.is_valid, varied)]
        self._for_all(kernels.check_valid, long)
        if self.outcome.errors:
            return
        if kernel.reference is None and not harness.operator.schema.is_composite:
            self._skip("has no NumPy kernel and no body, so its values are not compared")
        elif not gradients.is_repeatable(harness, calls[::5]):
            self._skip("gives other results each time, so its values are not compared")
        else:
            specification = Specification(harness, kernel.reference)
            self._for_all(specification.check_values, [*calls, *long])

    def _check_body(self, calls: Sequence[Call]) -> None:
        harness, specification = self.harness, Specification(self.harness)
        if not gradients.is_repeatable(harness, calls[::5]):
            self._skip("gives other results each time, so it cannot be compared with its body")
            return
        self._for_all(specification.check_results, calls)
        has_rule = harness.definition.differentiable and harness.operator.schema.has_own_gradient
        if has_rule and not self.outcome.errors:
            self._for_all(specification.check_gradient, calls[::5])

    def _check_gradient(self, calls: Sequence[Call]) -> None:
        harness = self.harness
        if not harness.operator.schema.has_gradient:
            if any(gradients.has_floats(harness, call) for call in calls):
                self._skip("has no gradient rule to check")
            return
        self._for_all(gradients.check_backward, calls[::5])
        if not gradients.is_repeatable(harness, calls[::10]):
            reason = "gives other results each time"
            self._skip(f"{reason}, so finite differences cannot test its gradient")
            return
        wide = [
            call for each in calls if (call := gradients.widest_call(harness, each)) is not None
        ]
        passed = self._for_all(gradients.check_gradient, wide)
        verdicts = [pair for _, confirmed in passed for pair in confirmed.items()]
        self.outcome.gradients = sum(is_confirmed for _, is_confirmed in verdicts)
        for name in dict(verdicts) if not self.outcome.errors else ():
            if (name, True) not in verdicts:
                message = f"found no point at which to test the gradient of '{name}'"
                self._report("coverage", message)

    def _check_precision(self, calls: Sequence[Call], effort: int) -> None:
        harness = self.harness
        # Random numbers have no reference: even with one seed, they may differ by dtype.
        filled = [*filter(is_filled, calls)]
        if harness.is_seeded or not gradients.is_repeatable(harness, filled[:20]):
            return
        reference = Reference(harness)
        try:
            check_precision(reference, calls, effort)
        except Fault as fault:
            self._report(fault.kind, fault.message, fault.call)
        self.outcome.precise = reference.comparisons
        if not reference.is_trusted or (reference.is_missed and not reference.comparisons):
            reason = "has a kernel that does not work in float64"
            self._skip(f"{reason}, so its precision is not checked")

    def _compare(self, peer: MindSpore, calls: Sequence[Call]) -> None:
        reasons = [reason for _, reason in self._for_all(peer.check, calls)]
        self.outcome.compared = reasons.count(None)
        if crash := peer.crashes.get(self.harness.definition.name):
            self._report("mindspore", crash.message, crash.call, is_error=False)
        elif reasons and not self.outcome.compared and len(reasons) == len(calls):
            message = f"MindSpore computes none of the calls: {reasons[0]}"
            self._report("mindspore", message, is_error=False)

    def _for_all(
        self, property: Property, calls: Iterable[Call], is_shrunk: bool = True
    ) -> list[tuple[Call, Any]]:
        """Reports the first fault of each kind. Gives the other calls, each with its result."""
        passed = []
        for call in calls:
            try:
                passed.append((call, property(self.harness, call)))
            except Fault as fault:
                if all(error.kind != fault.kind for error in self.outcome.errors):
                    least = self._shrunk(property, call, fault) if is_shrunk else fault
                    self._report(least.kind, least.message, least.call)
            except Reached as fatal:
                if is_shrunk:
                    self._shrink_fatal(property, call, fatal)
                raise
        return passed

    def _shrink_fatal(self, property: Property, call: Call, fatal: Reached) -> None:
        def run(smaller: Call) -> None:
            for _ in range(_RETRIES):
                with suppress(Fault):
                    property(self.harness, smaller)

        def show(smaller: Call) -> Call | None:
            return smaller if fatal.recurs(partial(run, smaller), is_hasty=True) else None

        if (least := shrink(self.harness.search, call, call, show)) is not call:
            fatal.call = fatal.recurs(partial(run, least), is_hasty=False) or fatal.call

    def _shrunk(self, property: Property, call: Call, fault: Fault) -> Fault:
        def show(smaller: Call) -> Fault | None:
            try:
                for _ in range(_RETRIES):
                    property(self.harness, smaller)
            except Fault as other:
                return other if other.kind == fault.kind else None
            return None

        return shrink(self.harness.search, call, fault, show)

    def _skip(self, reason: str) -> None:
        self._report("coverage", reason, is_error=False)

    def _report(self, kind: str, message: str, call: str = "", is_error: bool = True) -> None:
        location = self.harness.definition.location
        finding = Finding(self.outcome.operator, kind, message, call, location, is_error)
        self.outcome.findings.append(finding)


def _size(call: Call) -> tuple[bool, int]:
    """Calls with an empty tensor say least about a fault, so they count as the largest."""
    return not is_filled(call), sum(map(extent, shapes_in(call)))
