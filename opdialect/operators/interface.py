"""What an operator declares, without its rules: enough to read a call or a use of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from xdsl.ir import Operation

from opdialect.model.definition import ABSENT, Definition
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.operators.irdl.reading import Signature
from opdialect.operators.uses import UseForm


class Interface:
    def __init__(self, definition: Definition, signature: Signature | None, is_plain: bool) -> None:
        self.definition = definition
        self.signature = signature
        """The IRDL that it was read from, if any."""
        self.is_plain = is_plain
        """Whether that IRDL stands alone, and so has upstream's meaning and unknown effects."""

    @property
    def has_hidden_effects(self) -> bool:
        return self.definition.has_hidden_effects or self.differs_each_time

    @property
    def differs_each_time(self) -> bool:
        """Whether a second call is not the same as the first, though it writes no argument."""
        return self.definition.has_hidden_effects and not self.definition.writes_arguments

    @cached_property
    def own_irdl(self) -> Signature | None:
        """Its IRDL, if that constrains more than the definition does."""
        if self.signature and not self.is_plain and self.signature.follows_from(self.definition):
            return None
        return self.signature

    @cached_property
    def form(self) -> UseForm:
        return UseForm(self.definition)

    def bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Sequence[Any]:
        """One value for each argument, from a call's positions, keywords and the defaults."""
        declared = self.definition.arguments
        if len(arguments) > len(declared):
            raise OperatorError(f"takes {counted(len(declared), 'argument')}, got {len(arguments)}")
        bound, used = list(arguments), 0
        for argument in declared[len(arguments) :]:
            if argument.name in keywords:
                used += 1
            bound.append(keywords.get(argument.name, argument.default))
        if used < len(keywords):
            names = [argument.name for argument in declared]
            stray = next(name for name in keywords if name not in names[len(arguments) :])
            if stray in names:
                raise OperatorError(f"'{stray}' is given twice")
            raise OperatorError(f"there is no argument '{stray}'{suggest(stray, names)}")
        for argument, value in zip(declared, bound, strict=True):
            if value is ABSENT:
                raise OperatorError(f"'{argument.name}' is missing")
        return bound

    def arguments_of(self, op: Operation) -> list[Any]:
        """For each argument of a use, or of a call of its stub: an SSA value, a tuple of them, or
        a plain value, with defaults filled in but handlers and casts not yet applied."""
        return self.form.arguments_of(op)
