"""Spells the calls that `--specialize-stubs` has marked. See the note "direct calls"."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.model.python_text import Scope, python_tuple


class CalleeTable:
    """The module's `direct.Callees`, with a function for each way in which a stub is called."""

    def __init__(self, module: ModuleSource) -> None:
        self._module = module
        self._scope = Scope()
        self._names: dict[tuple[str, ...], str] = {}
        self._lines: list[str] = []

    @cached_property
    def name(self) -> str:
        self._module.sections.append(self._lines)
        return self._module.constant("_callees", self._module.call("direct.Callees"))

    def number(self, literal: str, dtype: str) -> str:
        """The global that holds a number as a stub would promote it."""
        module = self._module
        array = module.call("numbers.in_dtype", literal, numpy_dtype(module, dtype))
        return module.constant("_NUMBER", array)

    def callee(
        self,
        stub: str,
        entry: str,
        parameters: Sequence[str],
        numbers: Mapping[str, tuple[str, str]],
        **flags: bool,
    ) -> str:
        """`numbers` has, by parameter, the literal and the global of each promoted number.

        `flags` are those of `Callees.add`.
        """
        arguments = [entry, stub]
        if numbers:
            # The stub gets the numbers themselves, as it does without specialisation.
            names = [*map(Scope([stub], self._module.scope).claim, parameters)]
            pairs = zip(parameters, names, strict=True)
            given = [
                numbers[parameter][0] if parameter in numbers else name for parameter, name in pairs
            ]
            arguments[1] = f"lambda {', '.join(names)}: {stub}({', '.join(given)})"
            arguments.append(python_tuple([array for _, array in numbers.values()]))
        arguments += [f"{flag}=True" for flag, is_set in flags.items() if is_set]
        if (key := tuple(arguments)) not in self._names:
            name = self._names[key] = self._scope.claim(stub)
            self._lines.append(f"{self.name}.add({name!r}, {', '.join(arguments)})")
        return self._names[key]


def numpy_dtype(module: ModuleSource, dtype: str) -> str:
    return module.constant(f"_{dtype.upper()}", module.call("dtypes.numpy_dtype", repr(dtype)))


@contextmanager
def blaming(function: FunctionSource, operator: str) -> Iterator[None]:
    """Errors in the block are those of the operator that the variable `operator` names."""
    module = function.module
    with function.block("try:"):
        yield
    with function.block(f"except {module.refer('Exception')} as {function.error}:"):
        function.add(module.call("direct.blame", operator, function.error), "raise")
