"""The variables of one call inside a rule, and how arguments and outer names get there."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from opdialect.core.errors import suggest
from opdialect.frontends.python.builder import RuleError, Unusable
from opdialect.frontends.python.constants import plain
from opdialect.frontends.python.snapshots import contents_of, visible_names

_signature = lru_cache(maxsize=1024)(inspect.signature)


@dataclass
class Frame:
    """One call of a function."""

    function: Any
    variables: dict[str, Any]
    own_lists: set[str] = field(default_factory=set[str])
    """Variables that alone refer to their list, which may therefore be changed."""
    shared_lists: set[str] = field(default_factory=set[str])

    @cached_property
    def outer(self) -> Mapping[str, Any]:
        return visible_names(self.function)

    def look_up(self, name: str) -> Any:
        if name in self.variables:
            if isinstance(value := self.variables[name], Unusable):
                raise RuleError(value.reason)
            return value
        code = self.function.__code__
        if name in code.co_varnames + code.co_cellvars:
            raise RuleError(f"'{name}' is used before it is assigned")
        if name not in self.outer:
            hint = suggest(name, [*self.variables, *self.outer])
            raise RuleError(f"'{name}' is not defined{hint}")
        return frozen(self.outer[name])


def frozen(value: Any) -> Any:
    """A constant from outside the rule, with its collections as tuples."""
    value = contents_of(plain(value))
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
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
