"""What the frontend for Python files looks for."""

from abc import ABC, abstractmethod

from xdsl.ir import Operation

from opdialect.diagnostics import Report


class DeclarationSource(ABC):
    """Something among a Python file's globals that belongs in the file's module."""

    is_built_in = False
    """What is built in goes into the module only if the file has nothing of its own."""

    @abstractmethod
    def declarations(self, report: Report) -> list[Operation]: ...
