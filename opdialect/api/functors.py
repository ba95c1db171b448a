"""The decorator that makes a shape functor of a Python function."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, overload

from opdialect.api.rule_source import RuleSource
from opdialect.dialects.shapecalc.regions import FunctorOp
from opdialect.operators.functor import Functor, FunctorBody


@overload
def functor(function: Callable[..., Any], /) -> Functor: ...
@overload
def functor(*, name: str) -> Callable[[Callable[..., Any]], Functor]: ...
def functor(function: Any = None, /, *, name: str | None = None) -> Any:
    """Positional parameters are the functor's inputs, and keyword-only ones its parameters.

    The body is in the language of shape rules, and is compiled when it is first needed.
    """
    if function is None:
        return lambda function: _declared(function, name)
    return _declared(function, name)


def _declared(function: Any, name: str | None) -> Functor:
    if not isinstance(function, FunctionType):
        raise TypeError("functor decorates a function; give a name as functor(name=...)")
    symbol, source = name or function.__name__, RuleSource(function)

    def compile() -> FunctorOp:
        from opdialect.frontends.python.functors import compile_functor

        return source.compiled(compile_functor, symbol)

    return Functor(FunctorBody(symbol, compile))
