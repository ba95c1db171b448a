"""Remembers which arrays a failed MXNet kernel has left without values.

MXNet reports a failure once, to whoever waits first, and then forgets it. By then it may have
skipped other kernels, whose results hold whatever was in memory. So each call first waits for the
one before it. Only one is ever in flight, and a failure belongs to that one.
"""

from collections.abc import Iterable
from threading import RLock

from opdialect.runtime.mxnet.library import MXNetError, running


class Failures:
    """An array is known by the bytes of its handle. Hold `lock` from `settle` to the call's end."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.in_flight: set[bytes] | None = None
        """The arrays that the latest call makes or writes, until it is known to have ended."""
        self.messages: dict[bytes, str] = {}
        self._unreported: dict[str, None] = {}

    def settle(self) -> None:
        """Waits for the call in flight."""
        if self.in_flight is None:
            return
        library = running()
        if library.c.MXNDArrayWaitAll():
            message = str(library.last_error())
            self._unreported[message] = None
            self.messages.update(dict.fromkeys(self.in_flight, message))
        self.in_flight = None

    def refuse_failed(self, handles: Iterable[bytes]) -> None:
        for handle in handles:
            if (message := self.messages.get(handle)) is not None:
                self._unreported.pop(message, None)
                raise MXNetError(message)

    def raise_unreported(self) -> None:
        """Raises the first failure that nobody has been told of."""
        messages, self._unreported = self._unreported, {}
        if messages:
            raise MXNetError(next(iter(messages)))

    def forget(self, handle: bytes) -> None:
        """For an array that is being freed, since MXNet may give its address to another."""
        if in_flight := self.in_flight:
            in_flight.discard(handle)
        self.messages.pop(handle, None)
