"""Passes that have something to say although they succeed."""

import warnings
from abc import abstractmethod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from opdialect.diagnostics import Report


class RemarkingPass(ModulePass):
    @abstractmethod
    def run(self, context: Context, module: ModuleOp, report: Report) -> None:
        """Does the work of the pass, and puts its remarks into `report`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        """xDSL's own drivers have no report, so there the remarks become Python's warnings."""
        report = Report()
        self.run(ctx, op, report)
        for diagnostic in report.diagnostics:
            warnings.warn(str(diagnostic), stacklevel=2)
