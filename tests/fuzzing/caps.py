"""Caps on the memory and the time of one case, so that a blow-up fails it and nothing else."""

import mmap
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

_MEMORY_USE = Path("/proc/self/statm")


class TooSlow(BaseException):
    """It is no `Exception`, which the parser and the verifier would turn into a message."""


@contextmanager
def capped(seconds=20, extra_bytes=2**30):
    with _time_capped(seconds), _memory_capped(extra_bytes):
        yield


@contextmanager
def _time_capped(seconds):
    """CPU time is counted, so a busy machine fails nothing."""

    def interrupt(*_):
        raise TooSlow(f"it takes more than {seconds} seconds")

    earlier = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)


@contextmanager
def _memory_capped(extra_bytes):
    """Only on Linux, and only where no other cap is set."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if _MEMORY_USE.exists() and soft == resource.RLIM_INFINITY:
        data_pages = int(_MEMORY_USE.read_text().split()[5])
        resource.setrlimit(resource.RLIMIT_DATA, (data_pages * mmap.PAGESIZE + extra_bytes, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
