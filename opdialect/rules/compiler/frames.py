"""The variables of one call inside a rule, and how arguments and outer names get there."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

from opdialect.model.errors import suggest
from opdialect.rules.compiler.builder import RuleError, Unusable
from opdialect.rules.compiler.constants import plain
from opdialect.rules.compiler.list_sharing import ListSharing
from opdialect.rules.compiler.snapshots import UNSET, contents_of, visible_names

_signature = lru_cache(maxsize=1024)(partial(inspect.signature, follow_wrapped=False))
"""Of the function whose body is compiled, which may be a decorator's wrapper."""


@dataclass
class Frame:
    """One call of a function."""

    function: Any
    variables: dict[str, Any]
    lists: ListSharing

    @cached_property
    def outer(self) -> Mapping[str, Any]:
        return visible_names(self.function)

    def lists_in(self, node: ast.expr) -> dict[str, Any]:
        """The changeable lists that `node` passes on, by their variables."""
        names = self.lists.passed_on(node)
        return {name: self.variables[name] for name in names if name in self.variables}

    def look_up(self, name: str) -> Any:
        if name in self.variables:
            if isinstance(value := self.variables[name], Unusable):
                raise RuleError(value.reason)
            return value
        code = self.function.__code__
        if name in code.co_varnames + code.co_cellvars:
            raise RuleError(f"'{name}' is used before it is assigned")
        if (outer := self.outer.get(name, UNSET)) is UNSET:
            hint = suggest(name, [*self.variables, *self.outer])
            raise RuleError(f"'{name}' is not defined{hint}")
        return frozen(outer)


def frozen(value: Any) -> Any:
    """A constant from outside the rule, with its collections as tuples."""
    value = contents_of(plain(value))
    if isinstance(value, set | frozenset):
        members = [*map(plain, value)]
        is_numeric = all(isinstance(member, int | float) for member in members)
        value = sorted(members) if is_numeric else sorted(members, key=repr)
    if isinstance(value, list | tuple | range):
        return tuple(map(frozen, value))
    return {key: frozen(item) for key, item in value.items()} if isinstance(value, dict) else value


def bind(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    try:
        bound = _signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise RuleError(f"{name}(): {error}") from None
    given = dict(bound.arguments)
    bound.apply_defaults()
    return {key: given.get(key, frozen(value)) for key, value in bound.arguments.items()}
