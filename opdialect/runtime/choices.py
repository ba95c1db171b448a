"""Chooses an overload for any call, and explains one that fits none.

A generated function spells the usual calls itself, and leaves the others to its `Choice`.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np

from opdialect.model.choices import (
    ANY,
    Forms,
    Misfit,
    Parameter,
    Signature,
    Source,
    member_forms,
)
from opdialect.model.definition import ABSENT
from opdialect.model.errors import OperatorError
from opdialect.runtime.numpy.stand_in import NumberStandIn

__all__ = ["ABSENT", "Choice", "NoOverloadError", "Parameter", "Signature"]

Stub = Callable[..., Any]

_PLAIN_FORMS = {
    type(None): "none",
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    np.bool_: "bool",
    np.ndarray: "tensor",
}


class NoOverloadError(OperatorError, TypeError):
    """A call fits none of the overloads of its name."""


class Choice:
    def __init__(
        self,
        name: str,
        *candidates: tuple[Stub | None, Signature],
        host_dtype: type = np.dtype,
    ) -> None:
        """A candidate without a stub keeps its place, so that no other takes its calls."""
        self.name = name
        self.candidates = candidates
        self._dtypes = (type, np.dtype, host_dtype)

    def call(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        position, sources = self.choose(values, keywords)
        stub, signature = self.candidates[position]
        assert stub is not None
        given = [
            _value(parameter, source, values, keywords)
            for parameter, source in zip(signature.parameters, sources, strict=True)
        ]
        return stub(*([given[at] for at in signature.order] or given))

    def call_padded(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """For a generated function, which has `ABSENT` for each value that it was not given."""
        return self.call(tuple(value for value in values if value is not ABSENT), keywords)

    def choose(
        self, values: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[int, list[Source]]:
        """The position of the candidate, and where the call has each of its parameters."""
        try:
            position, sources = self._first_fit(values, keywords)
        except NoOverloadError:
            # NumPy's reductions give scalars, so one counts as a tensor where nothing else helps.
            if not (found := self._fit_with_scalars_as_tensors(values, keywords)):
                raise
            position, sources = found
        stub, signature = self.candidates[position]
        if stub is None:
            message = f"this call is for '{signature.operator}', which has no stub here"
            raise OperatorError(message).within(self.name)
        return position, sources

    def _fit_with_scalars_as_tensors(
        self, values: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[int, list[Source]] | None:
        try:
            return self._first_fit(values, keywords, scalars_are_tensors=True)
        except NoOverloadError:
            return None

    def _first_fit(
        self, values: Sequence[Any], keywords: Mapping[str, Any], scalars_are_tensors: bool = False
    ) -> tuple[int, list[Source]]:
        reasons: dict[int, str] = {}
        for position, (_, signature) in enumerate(self.candidates):
            for placement in signature.placements(len(values)):
                try:
                    sources = signature.bind(placement, keywords)
                    for parameter, source in zip(signature.parameters, sources, strict=True):
                        value = _value(parameter, source, values, keywords)
                        accepted = parameter.accepts
                        if source is None or self._fits(value, accepted, scalars_are_tensors):
                            continue
                        raise Misfit(f"'{parameter.name}' cannot be {self._described(value)}")
                except Misfit as misfit:
                    reasons[position] = str(misfit)
                else:
                    return position, sources
        raise self._refusal(values, keywords, reasons)

    def _fits(self, value: Any, accepted: Forms, scalars_are_tensors: bool) -> bool:
        if ANY in accepted:
            return True
        if isinstance(value, tuple | list):
            members = member_forms(accepted)
            return bool(members) and all(self._fits(v, members, scalars_are_tensors) for v in value)
        if scalars_are_tensors and isinstance(value, np.number | np.bool_) and "tensor" in accepted:
            return True
        return self._form(value) in accepted

    def _form(self, value: Any) -> str | None:
        if form := _PLAIN_FORMS.get(type(value)):
            return form
        if isinstance(value, NumberStandIn):
            return self._form(value.sample)
        if isinstance(value, self._dtypes):
            return "dtype"
        if isinstance(value, Real):
            return "int" if isinstance(value, Integral) else "float"
        if isinstance(value.value if isinstance(value, Enum) else value, str):
            return "string"
        # Any host's tensor, and what stands for one under `grad` and `trace`.
        return "tensor" if hasattr(value, "shape") and hasattr(value, "dtype") else None

    def _described(self, value: Any, depth: int = 0) -> str:
        if not isinstance(value, tuple | list):
            return self._form(value) or type(value).__name__
        if depth == 2 or not value:
            return "list"
        members = dict.fromkeys(self._described(member, depth + 1) for member in value)
        return f"list<{' | '.join(members)}>"

    def _refusal(
        self, values: Sequence[Any], keywords: Mapping[str, Any], reasons: Mapping[int, str]
    ) -> NoOverloadError:
        given = [*map(self._described, values)]
        given += [f"{keyword}={self._described(value)}" for keyword, value in keywords.items()]
        lines = [f"no overload takes ({', '.join(given)})"]
        for position, (_, signature) in enumerate(self.candidates):
            operator = signature.operator.partition(".")[2]
            lines += [f"  {operator}{signature}", f"    {reasons[position]}"]
        return NoOverloadError("\n".join(lines)).within(self.name)


def _value(
    parameter: Parameter, source: Source, values: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    if source is None:
        return parameter.default
    return keywords[source] if isinstance(source, str) else values[source]
