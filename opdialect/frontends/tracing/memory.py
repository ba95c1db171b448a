"""Which traced tensors share memory, and so see each other's writes."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary


class Imitation(NamedTuple):
    """Memory that is a view of something in NumPy, but only a copy of it in the program."""

    of: str
    is_current: Callable[[], bool]
    """Whether the original is still what was copied."""


class Memory:
    def __init__(self, is_the_callers: bool = False, imitation: Imitation | None = None) -> None:
        self.is_the_callers = is_the_callers
        self.imitation = imitation
        self.writes = 0
        self.holders: WeakValueDictionary[int, Any] = WeakValueDictionary()
        """The traced tensors that lie in it, for as long as the function holds them."""

    @property
    def is_shared(self) -> bool:
        """Whether more than one tensor would see a write."""
        return self.is_the_callers or self.imitation is not None or len(self.holders) > 1

    @property
    def is_current(self) -> bool:
        return self.imitation is None or self.imitation.is_current()
