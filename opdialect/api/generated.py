"""Generated functions as users hold them."""

from collections.abc import Callable
from functools import partial, update_wrapper
from inspect import unwrap
from types import MethodType
from typing import Any, Self

from opdialect.operators.packing import Recipe


class PicklableFunction(partial[Any]):
    """A function that is pickled as a recipe. No Python code runs between a call and it."""

    _recipe: Recipe

    @classmethod
    def of(cls, function: Callable[..., Any], recipe: Recipe) -> Self:
        wrapper = cls(function)
        update_wrapper(wrapper, function)
        wrapper._recipe = recipe
        return wrapper

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        """In a class it is a method, as a function would be."""
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Recipe:
        return self._recipe

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return repr(self.func)


def _forward(*arguments: Any, __find: Callable[[], Callable[..., Any]], **keywords: Any) -> Any:
    return __find()(*arguments, **keywords)


def redirect(function: Callable[..., Any], find: Callable[[], Callable[..., Any]]) -> None:
    """Makes `function` call what `find` gives, for all who hold it.

    Its code is replaced, so that a function that is still current need not ask at every call.
    """
    function = unwrap(function)
    function.__code__ = _forward.__code__
    function.__defaults__, function.__kwdefaults__ = None, {"__find": find}
