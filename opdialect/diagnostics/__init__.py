"""Located messages about a user's mistakes."""

from opdialect.core.location import Location
from opdialect.diagnostics.report import Diagnostic, DiagnosticError, Report, error_at

__all__ = ["Diagnostic", "DiagnosticError", "Location", "Report", "error_at"]
