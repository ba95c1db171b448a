"""What lets an object that is no function be called from a rule."""

from collections.abc import Sequence
from typing import Any


class Inlinable:
    def inline(self, compiler: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Emits the call with the rule's compiler, and returns its value."""
        raise NotImplementedError
