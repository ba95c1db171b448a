"""The variables of one call inside a rule, and how arguments and outer names get there."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

from opdialect.model.errors import suggest
from opdialect.rules.compiler.builder import RuleError, Unusable
from opdialect.rules.compiler.constants import plain
from opdialect.rules.compiler.snapshots import contents_of, visible_names

_signature = lru_cache(maxsize=1024)(partial(inspect.signature, follow_wrapped=False))
"""Of the function whose body is compiled, which may be a decorator's wrapper."""


@dataclass
class Frame:
    """One call of a function."""

    function: Any
    variables: dict[str, Any]
    own_lists: set[str] = field(default_factory=set[str])
    """Variables that alone refer to their list, which may therefore be changed."""
    shared_lists: set[str] = field(default_factory=set[str])
    inner_lists: set[str] = field(default_factory=set[str])
    """Variables that hold an element of one of those, which `+= [...]` would change in place."""

    @cached_property
    def outer(self) -> Mapping[str, Any]:
        return visible_names(self.function)

    def lists_in(self, node: ast.expr) -> dict[str, Any]:
        """The changeable lists that `node` passes on or stores as they are, by their variables."""
        names = set(_uncopied_names(node)) & (self.own_lists | self.shared_lists)
        return {name: self.variables[name] for name in names if name in self.variables}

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


def _uncopied_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name():
            yield node.id
        case ast.Call(func=ast.Name(id="list" | "tuple" | "sorted")):
            pass
        case ast.Call():
            for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                yield from _uncopied_names(argument)
        case ast.ListComp(elt=element) | ast.GeneratorExp(elt=element):
            yield from _uncopied_names(element)
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            yield from (name for element in elements for name in _uncopied_names(element))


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
