"""Matches the parameters of a user's kernel with the arguments of its operator.

A parameter that has the name of an argument gets that argument, wherever it stands. Any other
argument goes to the parameter at its own position, or else to `*args` or `**kwargs`.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter
from typing import Any, TypeAlias

from opdialect.model.errors import counted, suggest
from opdialect.model.python_text import python_identifiers
from opdialect.runtime.kernel_errors import KernelSignatureError

Kernel: TypeAlias = Callable[..., Any]

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def by_position(kernel: Kernel, arguments: Sequence[str]) -> Kernel:
    """`kernel` as a function that takes the operator's `arguments` in their own order."""
    function, fixed = (kernel.func, kernel.args) if isinstance(kernel, partial) else (kernel, ())
    if (arity := getattr(function, "nin", None)) is not None:
        _check_ufunc(function.__name__, arity - len(fixed), arguments)
        return kernel
    if (parameters := _parameters_of(kernel)) is None:
        return kernel
    leading, keywords = _Matching(parameters, arguments).call()
    if leading == [*range(len(arguments))]:
        return kernel

    def reordered(*values: Any) -> Any:
        given = [values[each] if isinstance(each, int) else each.default for each in leading]
        return kernel(*given, **{name: values[at] for name, at in keywords.items()})

    return reordered


def _check_ufunc(name: str, inputs: int, arguments: Sequence[str]) -> None:
    """A ufunc would write its result into an argument too many."""
    if inputs > len(arguments) or list(arguments[inputs:]) not in ([], ["out"]):
        raise KernelSignatureError(
            f"the ufunc '{name}' takes {counted(inputs, 'input')}, but the operator "
            f"has the arguments ({', '.join(arguments)}); call it from a function that takes those"
        )


def _parameters_of(kernel: Kernel) -> list[Parameter] | None:
    """None for a compiled function that does not tell."""
    try:
        parameters = inspect.signature(kernel, follow_wrapped=False).parameters.values()
        is_transparent = all(parameter.kind in _VARIADIC for parameter in parameters)
    except (TypeError, ValueError):
        parameters, is_transparent = None, True
    # A decorator that passes everything on has the signature of what it wraps.
    if is_transparent and (wrapped := getattr(kernel, "__wrapped__", None)) is not None:
        return _parameters_of(wrapped)
    return None if parameters is None else list(parameters)


class _Matching:
    def __init__(self, parameters: Sequence[Parameter], arguments: Sequence[str]) -> None:
        self.arguments = arguments
        self.spellings = python_identifiers(arguments)
        self.kinds = {parameter.kind for parameter in parameters}
        self.named = [each for each in parameters if each.kind not in _VARIADIC]
        self.positional = [each for each in parameters if each.kind in _POSITIONAL]
        self.matched: dict[str, int] = {}
        """For each parameter, the position of the argument that it gets."""
        self.extra_positions: list[int] = []
        self.extra_keywords: dict[str, int] = {}

    def call(self) -> tuple[list[int | Parameter], dict[str, int]]:
        """What to pass by position and by keyword. A `Parameter` stands for its default."""
        self._match_names(ignoring="")
        self._match_names(ignoring="_")  # `max_` and `_unused` stand for `max` and `unused`.
        for position in range(len(self.arguments)):
            if position not in self.matched.values():
                self._place(position)
        for parameter in self.named:
            if parameter.name not in self.matched and parameter.default is parameter.empty:
                hint = suggest(parameter.name, self.spellings)
                raise self._error(f"the kernel's parameter '{parameter.name}' gets nothing{hint}")
        positional = list(self.positional)
        while positional and not self.extra_positions and positional[-1].name not in self.matched:
            positional.pop()
        leading = [self.matched.pop(parameter.name, parameter) for parameter in positional]
        return [*leading, *self.extra_positions], self.matched | self.extra_keywords

    def _match_names(self, ignoring: str) -> None:
        for parameter in self.named:
            for position, spelling in enumerate(self.spellings):
                is_taken = parameter.name in self.matched or position in self.matched.values()
                if not is_taken and parameter.name.strip(ignoring) == spelling.strip(ignoring):
                    self.matched[parameter.name] = position

    def _place(self, position: int) -> None:
        """Finds room for an argument that no parameter names."""
        name = self.spellings[position]
        there = self.positional[position] if position < len(self.positional) else None
        if there is not None and there.name not in self.matched:
            self.matched[there.name] = position
        elif there is None and Parameter.VAR_POSITIONAL in self.kinds:
            self.extra_positions.append(position)
        elif Parameter.VAR_KEYWORD in self.kinds:
            self.extra_keywords[name] = position
        else:
            cause = f", and '{there.name}' stands at its position" if there else ""
            raise self._error(f"the kernel has no parameter for '{name}'{cause}")

    def _error(self, problem: str) -> KernelSignatureError:
        return KernelSignatureError(f"{problem}; a kernel takes ({', '.join(self.spellings)})")
