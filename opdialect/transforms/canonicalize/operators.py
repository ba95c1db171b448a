"""The one rewrite pattern of an operator: it folds a use, or tries the declared patterns on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from opdialect.diagnostics import DiagnosticError, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.operators.aliasing import written_operands
from opdialect.operators.effects import has_undeclared_effects
from opdialect.operators.operator import OperatorUse
from opdialect.transforms.canonicalize.folding import folded
from opdialect.transforms.canonicalize.replacing import Replacer

Replacement: TypeAlias = SSAValue | Operation | Sequence[SSAValue] | None


class DeclaredPattern(NamedTuple):
    """See `Operator.pattern`."""

    function: Callable[[Any], Replacement]
    same_view: bool


@dataclass(frozen=True)
class CanonicalizeUse(RewritePattern):
    stub: Callable[..., Any] | None
    """None once the operator has been defined again."""
    patterns: Sequence[DeclaredPattern]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        assert isinstance(op, OperatorUse)
        if has_undeclared_effects(op.SCHEMA, op) or written_operands(op.SCHEMA, op):
            return
        for values, same_view in self._replacements(op):
            if Replacer.of(rewriter, op).replace(op, values, same_view):
                return

    def _replacements(self, use: OperatorUse) -> Iterator[tuple[Sequence[SSAValue], bool]]:
        if self.stub and (constants := folded(use, self.stub)):
            yield constants, False
        for pattern in self.patterns:
            if values := _proposed(pattern, use):
                yield values, pattern.same_view


def _proposed(pattern: DeclaredPattern, use: OperatorUse) -> Sequence[SSAValue]:
    """One value for each result, or none if the pattern does not apply."""
    subject = f"the pattern '{getattr(pattern.function, '__name__', '?')}' of '{use.name}'"
    try:
        found = pattern.function(use)
    except DiagnosticError:
        raise
    except Exception as error:
        message = f"{subject} failed: {type(error).__name__}: {error}"
        raise error_at(location_of(use), message) from error
    if found is None:
        return ()
    if isinstance(found, Operation):
        found = found.results
    values: Sequence[Any] = found if isinstance(found, tuple | list) else [found]
    if len(values) != len(use.results) or not all(isinstance(each, SSAValue) for each in values):
        message = f"{subject} must return None, or an SSA value for each result"
        raise error_at(location_of(use), message)
    return values
