"""The `__init__.py` of a package whose general stubs are in Python, in its module `_python`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.packages.functional import FUNCTIONAL, write_functional
from opdialect.backends.python.choices import ChoiceHost
from opdialect.backends.python.signatures import HostTypes, parameters_of, write_signature
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.model.python_text import python_docstring, python_identifiers

GENERAL = "_python"


class PackageFunctions:
    def __init__(self, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self.names = python_identifiers(binding.name for binding in bindings)
        parameters = [name for each in bindings for name in parameters_of(each.stub).values()]
        self.module = ModuleSource(self.names, parameters)

    def __iter__(self) -> Iterator[tuple[Binding, str]]:
        """Each operator with the name of its function."""
        return zip(self.bindings, self.names, strict=True)

    @contextmanager
    def function(
        self, binding: Binding, name: str, types: HostTypes, decorator: str | None = None
    ) -> Iterator[tuple[FunctionSource, list[str]]]:
        """Gives the function, for its statements, and its parameters."""
        parameters = [*parameters_of(binding.stub).values()]
        function = FunctionSource(self.module, parameters)
        if decorator:
            function.add(f"@{decorator}")
        write_signature(function, binding.stub, name, types)
        with function.block():
            if binding.stub.doc.strip():
                function.add(*python_docstring(binding.stub.doc))
            yield function, parameters
        self.module.sections.append(function.lines)

    def files(
        self,
        choices: Sequence[ChoiceOp],
        choice_host: Callable[[ModuleSource], ChoiceHost],
        doc: str,
        stamp: Sequence[str],
    ) -> dict[str, str]:
        """Ends the module, and gives it with `functional.py`."""
        section, files = FunctionSource(self.module, ()), {}
        section.wrapped("__all__ = [", [*map(repr, self.names)], "]")
        has_public_names = choices or any(binding.stub.wrapper for binding in self.bindings)
        if has_public_names and FUNCTIONAL not in self.names:
            section.add(f"from . import {FUNCTIONAL}")
            text = write_functional(self.bindings, self.names, choices, choice_host)
            files[f"{FUNCTIONAL}.py"] = text
        self.module.sections.append(section.lines)
        return {"__init__.py": self.module.text(doc, stamp), **files}
