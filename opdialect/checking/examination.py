"""All the checks of one operator, in turn."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, TypeAlias

from opdialect.checking import gradients, kernels
from opdialect.checking.calls import Call, extent, is_filled, shape_of, tensors_in
from opdialect.checking.contents import arrays_in
from opdialect.checking.findings import Finding, Outcome
from opdialect.checking.mindspore import MindSpore
from opdialect.checking.precision import check_precision
from opdialect.checking.reference import Reference
from opdialect.checking.shrinking import shrink
from opdialect.checking.subject import Fault, Subject
from opdialect.checking.unknowns import check_unknowns
from opdialect.model.errors import counted
from opdialect.model.kinds import Kind
from opdialect.runtime.dispatch import NoKernelError

_RETRIES = 4
"""Draws of contents in which a smaller call gets to show the same fault."""
_LEAST_ACCEPTED = 0.1
"""The share of the valid calls for which contents must be found."""

Property: TypeAlias = Callable[[Subject, Call], Any]


class Examination:
    def __init__(self, subject: Subject, outcome: Outcome) -> None:
        self.subject = subject
        self.outcome = outcome

    def run(self, wanted: int, peer: MindSpore | None) -> None:
        subject, definition = self.subject, self.subject.definition
        ports = (*definition.arguments, *definition.results)
        if definition.regions or any(port.kind is Kind.VALUE for port in ports):
            self._report("coverage", "is not checked: it has regions or values that are no tensors")
            return
        sample = subject.search.sample(wanted)
        if not sample.is_enough or not sample.valid:
            found = counted(len(sample.valid), "valid call")
            self._report("coverage", f"found only {found}; the search stops at: {sample.obstacle}")
        if not sample.valid:
            return
        if subject.operator.schema.rule is None:
            self._report("coverage", "has no shape rule to compare results with", is_error=False)
        else:
            self._hold(check_unknowns, sample.valid[: wanted // 4 + 1])
        if subject.operator.name not in subject.operator.library.stubs():
            self._report("coverage", "has no stub, so no call is run")
            return
        try:
            accepted = self._check_kernel([*islice(cycle(sample.valid), wanted)])
        except NoKernelError:
            message = "has no kernel, so no call is run; attach one with @operator.kernel"
            self._report("coverage", message)
            return
        invalid = [*sample.refused, *subject.search.violations(sample.valid[0])]
        self.outcome.invalid = len(self._hold(kernels.check_invalid, invalid, is_shrunk=False))
        # A wrong kernel would only make the gradient look wrong as well.
        if not self.outcome.errors and definition.differentiable:
            self._check_gradient(accepted[: wanted // 2 + 1])
        if not self.outcome.errors:
            self._check_precision(accepted, wanted)
        if peer and accepted:
            self._compare(peer, accepted[: wanted // 4 + 1])

    def _check_kernel(self, calls: Sequence[Call]) -> list[Call]:
        """Gives the calls for which it found contents that the kernel takes."""
        subject = self.subject
        # The smallest come first, since a call that crashes or hangs cannot be shrunk.
        runs = self._hold(kernels.check_valid, sorted(calls, key=_size))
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
            self._report("coverage", message, subject.text(least.values))
        elif refused and subject.operator.schema.rule is not None:
            for call in accepted[:20]:
                with suppress(Fault):
                    any(subject.minds_contents for _ in subject.runs(call))
            if not subject.minds_contents:
                self._hold(kernels.check_accepted, refused)
        return accepted

    def _check_gradient(self, calls: Sequence[Call]) -> None:
        subject = self.subject
        if subject.operator.schema.gradient is None:
            if any(gradients.has_floats(subject, call) for call in calls):
                self._report("coverage", "has no gradient rule to check", is_error=False)
            return
        self._hold(gradients.check_backward, calls[::5])
        if not gradients.is_repeatable(subject, calls[::10]):
            message = (
                "gives other results each time, so finite differences cannot test its gradient"
            )
            self._report("coverage", message, is_error=False)
            return
        wide = [call for each in calls if (call := gradients.widened(subject, each)) is not None]
        verdicts = [
            pair
            for _, found in self._hold(gradients.check_gradient, wide)
            for pair in found.items()
        ]
        self.outcome.gradients = sum(is_confirmed for _, is_confirmed in verdicts)
        for name in dict(verdicts) if not self.outcome.errors else ():
            if (name, True) not in verdicts:
                self._report(
                    "coverage", f"found no point at which to test the gradient of '{name}'"
                )

    def _check_precision(self, calls: Sequence[Call], effort: int) -> None:
        subject = self.subject
        # Random numbers have no reference: even with one seed, they may differ by dtype.
        if subject.is_seeded or not gradients.is_repeatable(
            subject, [*filter(is_filled, calls)][:20]
        ):
            return
        reference = Reference(subject)
        try:
            check_precision(reference, calls, effort)
        except Fault as fault:
            self._report(fault.kind, fault.message, fault.call)
        self.outcome.precise = reference.comparisons
        if not reference.is_trusted or (reference.is_missed and not reference.comparisons):
            message = "has a kernel that does not work in float64, so its precision is not checked"
            self._report("coverage", message, is_error=False)

    def _compare(self, peer: MindSpore, calls: Sequence[Call]) -> None:
        reasons = [reason for _, reason in self._hold(peer.check, calls)]
        self.outcome.compared = reasons.count(None)
        if crash := peer.crashes.get(self.subject.definition.name):
            self._report("mindspore", crash.message, crash.call, is_error=False)
        elif reasons and not self.outcome.compared and len(reasons) == len(calls):
            message = f"MindSpore computes none of the calls: {reasons[0]}"
            self._report("mindspore", message, is_error=False)

    def _hold(
        self, property: Property, calls: Iterable[Call], is_shrunk: bool = True
    ) -> list[tuple[Call, Any]]:
        """Reports the first fault of each kind. Gives the other calls, each with its result."""
        passed = []
        for call in calls:
            try:
                passed.append((call, property(self.subject, call)))
            except Fault as fault:
                if all(error.kind != fault.kind for error in self.outcome.errors):
                    least = self._shrunk(property, call, fault) if is_shrunk else fault
                    self._report(least.kind, least.message, least.call)
        return passed

    def _shrunk(self, property: Property, call: Call, fault: Fault) -> Fault:
        def show(smaller: Call) -> Fault | None:
            try:
                for _ in range(_RETRIES):
                    property(self.subject, smaller)
            except Fault as other:
                return other if other.kind == fault.kind else None
            return None

        return shrink(self.subject.search, call, fault, show)[1]

    def _report(self, kind: str, message: str, call: str = "", is_error: bool = True) -> None:
        location = self.subject.definition.location
        finding = Finding(self.outcome.operator, kind, message, call, location, is_error)
        self.outcome.findings.append(finding)


def _size(call: Call) -> tuple[bool, int]:
    """Calls with an empty tensor say least about a fault, so they count as the largest."""
    return not is_filled(call), sum(extent(shape_of(tensor)) for tensor in tensors_in(call))
