"""The public names of a library, each of which stands for one operator or several."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from xdsl.ir import Operation

from opdialect.api.operator import Operator, OperatorSet, built_in_operator
from opdialect.diagnostics import Report, error_at
from opdialect.dialects.opdef.overloads import OverloadsOp
from opdialect.model.built_in import load_built_in_overloads
from opdialect.model.definition import Definition
from opdialect.model.errors import suggest
from opdialect.model.location import Location
from opdialect.model.overloads import (
    Overload,
    OverloadSet,
    can_be_method,
    function_sets,
    wrapper_sets,
)
from opdialect.operators.overloads import check_overloads


class PublicNames:
    def __init__(self, library: OperatorSet) -> None:
        self._library = library
        self._declared: dict[tuple[str, str], OverloadSet] = {}
        self._given: dict[str, Operator] = {}
        """The operators that came with a name, by their names in the IR."""

    def declare(self, overloads: OverloadSet, operators: Iterable[Operator] = ()) -> None:
        """Replaces what the name stood for. `operators` must hold any of other libraries."""
        self._declared[overloads.dialect, overloads.name] = overloads
        self._given |= {operator.definition.op_name: operator for operator in operators}
        self.forget()

    def forget(self) -> None:
        for stale in ("functions", "_operators"):
            vars(self).pop(stale, None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_library", "_declared", "_given")}

    @property
    def declared(self) -> list[OverloadSet]:
        if self._library.is_built_in:
            load_built_in_overloads(self._library.name)
        return [*self._declared.values()]

    @property
    def borrowed(self) -> list[Operator]:
        """The operators of a user's other libraries that its names stand for."""
        others = (each for each in self._given.values() if each.library is not self._library)
        return [each for each in others if not each.library.is_built_in]

    @cached_property
    def functions(self) -> dict[str, OverloadSet]:
        """What `functional` offers, also under aliases."""
        wrappers = wrapper_sets(operator.definition for operator in self._library.values())
        offered: dict[str, OverloadSet] = {}
        for each in function_sets(self.declared, wrappers):
            for name in each.names:
                offered.setdefault(name, each)
        return offered

    @cached_property
    def _operators(self) -> dict[str, Operator]:
        return self._given | {each.definition.op_name: each for each in self._library.values()}

    def operators_of(self, overloads: OverloadSet) -> tuple[Operator, ...]:
        names = [overload.operator for overload in overloads.overloads]
        found = [self._operators.get(name) or built_in_operator(name) for name in names]
        return tuple(operator for operator in found if operator is not None)

    def definitions_of(self, sets: Iterable[OverloadSet]) -> dict[str, Definition]:
        operators = (operator for each in sets for operator in self.operators_of(each))
        return {operator.definition.op_name: operator.definition for operator in operators}

    def check(self, report: Report, sets: Sequence[OverloadSet] | None = None) -> None:
        sets = self.declared if sets is None else sets
        check_overloads(sets, self.definitions_of(sets), report)

    def declarations(self) -> list[Operation]:
        return [*map(OverloadsOp.holding, self.declared)]


def overload_set(
    dialect: str,
    name: str,
    operators: Sequence[Operator],
    *,
    aliases: Iterable[str],
    keyword_only: Iterable[str],
    variadic: str | None,
    function: bool,
    method: bool | Collection[Operator],
    doc: str,
    location: Location,
) -> OverloadSet:
    """What a call of `Library.overload` says."""
    aliases, keyword_only = _names(aliases), _names(keyword_only)
    for each in (name, *aliases):
        if not (isinstance(each, str) and each.isidentifier()):
            raise error_at(location, f"a public name is a Python identifier, got {each!r}")
    if not operators or not all(isinstance(each, Operator) for each in operators):
        raise error_at(location, f"{name}: give the operators that it stands for, after the name")
    known = [a.name for operator in operators for a in operator.definition.parameters]
    for each in (*keyword_only, *_names(variadic or ())):
        if each not in known:
            message = f"{name}: none of its operators has an argument '{each}'"
            raise error_at(location, message + suggest(each, known))
    overloads = []
    for operator in operators:
        definition = operator.definition
        own = [argument.name for argument in definition.parameters]
        is_method = can_be_method(definition) if method is True else operator in (method or ())
        overloads.append(
            Overload(
                definition.op_name,
                keyword_only=tuple(each for each in keyword_only if each in own),
                variadic=variadic if variadic in own else None,
                is_function=function,
                is_method=is_method,
                location=location,
            )
        )
    return OverloadSet(dialect, name, tuple(overloads), aliases, doc, location)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
