"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opdialect.diagnostics import Diagnostic, Location


@dataclass(frozen=True)
class Finding:
    operator: str
    kind: str
    message: str
    call: str = ""
    """Python that shows it, if one call does."""
    location: Location | None = None
    is_error: bool = True
    """False for a warning, which names a check that does not apply."""

    @property
    def diagnostic(self) -> Diagnostic:
        message = f"{self.operator}: {self.message}"
        return Diagnostic(self.location, message, "error" if self.is_error else "warning")

    def __str__(self) -> str:
        return f"{self.diagnostic}\n    {self.call}" if self.call else str(self.diagnostic)


@dataclass
class Outcome:
    """What came of checking one operator."""

    operator: str
    findings: list[Finding] = field(default_factory=list)
    valid: int = 0
    """Valid calls that the kernel computed."""
    invalid: int = 0
    gradients: int = 0
    """Gradients that finite differences confirmed."""
    compared: int = 0
    """Calls that the other framework computed as well."""
    precise: int = 0
    """Calls in a narrow dtype that were compared with the same call in a wide one."""
    is_rule_only: bool = False
    """Whether it is a built-in operator that cannot run, so that no value was checked."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]


class CheckError(AssertionError):
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))
