"""Located messages about a user's mistakes."""

from opdialect.diagnostics.report import Diagnostic, DiagnosticError, Report, error_at, reporting
from opdialect.model.location import Location

__all__ = ["Diagnostic", "DiagnosticError", "Location", "Report", "error_at", "reporting"]
