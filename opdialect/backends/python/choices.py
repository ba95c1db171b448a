"""Spells a `pyboost.choice` as a function, for any host.

The function tests the usual calls itself, by the exact types of their arguments. A test that holds
shows that all of them are plain values, on which the tests before it cannot have erred. Any other
call goes to a `runtime.choices.Choice`, which is slower and decides alike.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import combinations, groupby, islice
from typing import NamedTuple

from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.model.choices import (
    ANY,
    SCALAR_FORMS,
    Forms,
    Misfit,
    Parameter,
    Passing,
    Signature,
    Source,
    member_forms,
)
from opdialect.model.definition import ABSENT
from opdialect.model.python_text import python_docstring, python_tuple

_RUNTIME = "opdialect.runtime"
_BUILTIN_TYPES = {"bool": "bool", "int": "int", "float": "float", "string": "str"}

_SPELLED_LAYOUTS = 12
_SPELLED_KEYWORDS = 2
_SPELLED_MEMBERS = 4
"""Of a variadic list."""


class ChoiceHost(NamedTuple):
    """How a module spells a host's types."""

    tensors: Sequence[str]
    dtype: str | None = None
    """The class of its dtypes, unless they are NumPy's."""
    decorator: str | None = None
    """A function that takes a `Choice`, and gives a decorator for the choice's function."""


def arrays_host(module: ModuleSource) -> ChoiceHost:
    return ChoiceHost([module.refer("ndarray")])


class _Layout(NamedTuple):
    """What a call is, apart from its values."""

    positional: int
    keywords: tuple[str, ...]


class ChoiceWriter:
    def __init__(
        self,
        module: ModuleSource,
        host: ChoiceHost,
        stubs: Mapping[str, str],
        quicker: Mapping[str, str] = {},
    ) -> None:
        """`stubs` has the variable of each operator's stub, which takes all its arguments.

        The usual calls prefer those in `quicker`. The others do not, since a host's graph compiler
        takes its candidates from the `Choice`, and may not know those.
        """
        self.module = module
        self.host = host
        self.stubs = stubs
        self.usual_callees = {**stubs, **quicker}

    def function_of(self, choice: ChoiceOp) -> str | None:
        """The variable of its function, which is a stub if there is nothing to choose.

        None if none of its operators has a stub.
        """
        signatures = choice.signatures
        if not any(signature.operator in self.stubs for signature in signatures):
            return None
        if len(signatures) == 1 and signatures[0].is_plain:
            return self.stubs[signatures[0].operator]
        return self._write(choice, signatures)

    def _write(self, choice: ChoiceOp, signatures: Sequence[Signature]) -> str:
        public = (*choice.functions, *choice.methods)[0]
        name = self.module.scope.claim(f"_choose_{public}")
        general = self.module.scope.claim(f"_{public}_choice")
        self._write_general(general, public, signatures)
        function = FunctionSource(self.module, ())
        if self.host.decorator:
            function.add(f"@{self.host.decorator}({general})")
        calls = _UsualCalls(self, function, signatures)
        function.signature(name, calls.parameters(), [self.module.refer("Any")])
        with function.block():
            usage = "\n".join(f"{public}{signature}" for signature in signatures)
            function.add(*python_docstring(f"{usage}\n\n{choice.doc}"))
            calls.write()
            values = ", ".join([*calls.values, f"*{calls.others}"])
            function.add(f"return {general}.call_padded([{values}], {calls.keywords})")
        self.module.sections.append(function.lines)
        return name

    def _write_general(self, variable: str, public: str, signatures: Iterable[Signature]) -> None:
        section, refer = FunctionSource(self.module, ()), self.module.refer
        with section.block(f"{variable} = {refer('choices.Choice', _RUNTIME)}("):
            section.add(f"{public!r},")
            for each in signatures:
                start = f"({self.stubs.get(each.operator)}, {refer('choices.Signature', _RUNTIME)}("
                if not each.parameters:
                    section.add(f"{start}{each.operator!r}, ())),")
                    continue
                with section.block(f"{start}{each.operator!r}, ("):
                    section.add(*(f"{self._parameter(p)}," for p in each.parameters))
                section.add(f"), {each.order}))," if each.order else "))),")
            if self.host.dtype:
                section.add(f"host_dtype={self.host.dtype},")
        section.add(")")
        self.module.sections.append(section.lines)

    def _parameter(self, parameter: Parameter) -> str:
        fields = [repr(parameter.name), repr(parameter.accepts)]
        if parameter.default is not ABSENT:
            fields.append(self.module.literal(parameter.default))
        if parameter.passing != Passing.POSITIONAL:
            fields.append(f"passing={parameter.passing!r}")
        return f"{self.module.refer('choices.Parameter', _RUNTIME)}({', '.join(fields)})"

    def test(self, variable: str, accepted: Forms) -> str | None:
        """Holds if the value is plain and fits. None if no plain value does."""
        tests, type_of = [], f"{self.module.refer('type')}({variable})"
        if len(types := self._types(accepted)) == 1:
            tests.append(f"{type_of} is {types[0]}")
        elif types:
            tests.append(f"{type_of} in {self._set_of(types)}")
        if members := member_forms(accepted):
            sequences = self._set_of([*map(self.module.refer, ("tuple", "list"))])
            found = self.module.call("map", self.module.refer("type"), variable)
            allowed = self._set_of(self._types(members))
            tests.append(f"{type_of} in {sequences} and {allowed}.issuperset({found})")
        return f"({' or '.join(tests)})" if len(tests) > 1 else next(iter(tests), None)

    def _types(self, accepted: Forms) -> list[str]:
        types: list[str] = []
        for form in SCALAR_FORMS if ANY in accepted else accepted:
            if form == "tensor":
                types += self.host.tensors
            elif form == "none":
                types.append(self.module.refer("NoneType", "types"))
            elif form in _BUILTIN_TYPES:
                types.append(self.module.refer(_BUILTIN_TYPES[form]))
        return types

    def _set_of(self, types: Sequence[str]) -> str:
        wanted = "_" + "_OR_".join(name.strip("_").upper() for name in types or ["nothing"])
        return self.module.constant(wanted, self.module.call("frozenset", python_tuple(types)))


class _UsualCalls:
    """The parameters and the statements that take the calls with the fewest keywords.

    Each positional value has a parameter, whose default is `ABSENT`. That takes half the time of
    packing them into a tuple and out again.
    """

    def __init__(
        self, writer: ChoiceWriter, function: FunctionSource, signatures: Sequence[Signature]
    ) -> None:
        self.writer = writer
        self.function = function
        self.signatures = signatures
        self._absent = function.module.refer("ABSENT", f"{_RUNTIME}.choices")
        self._variables: dict[int | str, str] = {}
        self._layouts = [*islice(_unique(_usual_layouts(signatures)), _SPELLED_LAYOUTS)]
        most = max((layout.positional for layout in self._layouts), default=0)
        self.values = [*map(self._variable, range(most + 1))]
        self.others, self.keywords = map(function.scope.claim, ("others", "keywords"))

    def parameters(self) -> list[str]:
        anything = self.function.module.refer("Any")
        values = [f"{value}: {anything} = {self._absent}" for value in self.values]
        return [*values, "/", f"*{self.others}: {anything}", f"**{self.keywords}: {anything}"]

    def write(self) -> None:
        function, length = self.function, self.function.module.refer("len")
        for size, group in groupby(self._layouts, lambda layout: len(layout.keywords)):
            test = f"{length}({self.keywords}) == {size}" if size else f"not {self.keywords}"
            with function.block(f"if {test}:"):
                for layout in group:
                    # Too few values need no test here, since `ABSENT` fits no parameter.
                    has_no_more = f"{self.values[layout.positional]} is {self._absent}"
                    present = (f"{keyword!r} in {self.keywords}" for keyword in layout.keywords)
                    with function.block(f"if {' and '.join([has_no_more, *present])}:"):
                        self._write_layout(layout)

    def _variable(self, source: int | str) -> str:
        if source not in self._variables:
            wanted = source if isinstance(source, str) else f"value{source}"
            self._variables[source] = self.function.scope.claim(wanted)
        return self._variables[source]

    def _write_layout(self, layout: _Layout) -> None:
        function = self.function
        for keyword in layout.keywords:
            function.add(f"{self._variable(keyword)} = {self.keywords}[{keyword!r}]")
        for signature, sources in _bindings(self.signatures, layout):
            if signature.operator not in self.writer.stubs:
                return  # The candidates after it must not take its calls.
            self._write_candidate(signature, sources)

    def _write_candidate(self, signature: Signature, sources: Sequence[Source]) -> None:
        tests: list[str | None] = []
        given: list[str] = []
        for parameter, source in zip(signature.parameters, sources, strict=True):
            if source is None:
                assert parameter.default is not ABSENT
                given.append(self.function.module.literal(parameter.default))
            elif isinstance(source, slice):
                members = [*map(self._variable, range(source.start, source.stop))]
                tests += (self.writer.test(m, member_forms(parameter.accepts)) for m in members)
                given.append(python_tuple(members))
            else:
                given.append(self._variable(source))
                tests.append(self.writer.test(given[-1], parameter.accepts))
        if None in tests:
            return
        if tests:
            self.function.wrapped("if (", [*filter(None, tests)], "):", " and ")
        with self.function.block() if tests else nullcontext():
            arguments = [given[at] for at in signature.order] or given
            self.function.wrapped(
                f"return {self.writer.usual_callees[signature.operator]}(", arguments, ")"
            )


def _usual_layouts(signatures: Sequence[Signature]) -> Iterator[_Layout]:
    """Those with the fewest keywords come first. The first argument is given by position."""
    for size in range(_SPELLED_KEYWORDS + 1):
        for signature in signatures:
            most = signature.positional
            if signature.variadic is not None and not size:
                most = max(most, signature.variadic + _SPELLED_MEMBERS)
            for count in range(min(1, most), most + 1):
                rest = signature.parameters[count:]
                required = [each.name for each in rest if each.default is ABSENT]
                optional = [each.name for each in rest if each.default is not ABSENT]
                if len(required) <= size:
                    for chosen in combinations(optional, size - len(required)):
                        yield _Layout(count, tuple(sorted([*required, *chosen])))


def _unique(layouts: Iterable[_Layout]) -> Iterator[_Layout]:
    seen: set[_Layout] = set()
    for layout in layouts:
        if layout not in seen:
            seen.add(layout)
            yield layout


def _bindings(
    signatures: Sequence[Signature], layout: _Layout
) -> list[tuple[Signature, list[Source]]]:
    found = []
    for signature in signatures:
        for placement in signature.placements(layout.positional):
            with suppress(Misfit):
                found.append((signature, signature.bind(placement, layout.keywords)))
    return found
