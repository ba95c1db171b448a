"""Runs tasks in worker processes, and tells in which call a worker crashed or hung.

Workers are forked, so they have the libraries and kernels of this process, wherever those were
defined. A worker only counts its calls, since writing each one down would be slow. When it dies,
another repeats the task up to that count, and spells the call instead of making it. From
there it may try smaller calls, each in a fork of its own.
"""

import faulthandler
import mmap
import os
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any, Generic, NoReturn, TypeAlias, TypeVar

from opdialect.checking.harness import Watch

_Result = TypeVar("_Result")

Task: TypeAlias = Callable[[int, Watch], _Result]
"""Gets the number of the task, and what to put around each call. It must be repeatable."""

_SECONDS_BETWEEN_CALLS = 600
_HASTY_SECONDS = 0.5

_server: "_Server | None" = None
"""Set in a worker."""


@dataclass
class Death(Generic[_Result]):
    """What is known of a task whose worker ended."""

    status: int
    """The exit status, or the number of the signal negated."""
    call: str = ""
    partial: _Result | None = None
    """What the task had found until then."""

    @property
    def is_hang(self) -> bool:
        return self.status == -signal.SIGALRM


class Reached(BaseException):
    """Leaves a repeated task at the call that the worker before it died in."""

    def __init__(self, call: str) -> None:
        super().__init__(call)
        self.call = call
        self.partial: Any = None
        """The task may put here what it has found so far."""

    def recurs(self, action: Callable[[], None], is_hasty: bool) -> str | None:
        """Runs `action` in a fork. If that ends as the worker did, gives the call it ended in.

        With `is_hasty`, a call counts as a hang after a fraction of the usual time.
        """
        assert _server is not None
        return _server.fatal_call_of(action, is_hasty)


@dataclass
class _Job:
    number: int
    fatal_call: int = 0
    """The count at which to stop, if this repeats a task whose worker died."""
    status: int = 0


def available_cores() -> int:
    # Only Linux says which of the machine's cores this process may use.
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_in_workers(
    task: Task[_Result], count: int, jobs: int, timeout: float
) -> Generator[_Result | Death[_Result], None, None]:
    """The results of `count` tasks, in order. A call may take `timeout` seconds."""
    waiting = deque(map(_Job, range(count)))
    busy: dict[Connection, _Worker] = {}
    finished: dict[int, _Result | Death[_Result]] = {}
    try:
        for number in range(count):
            while number not in finished:
                while waiting and len(busy) < jobs:
                    worker = _Worker(task, timeout, others=[*busy.values()])
                    busy[worker.connection] = worker
                    worker.start(waiting.popleft())
                for connection in wait(busy):
                    assert isinstance(connection, Connection)
                    worker = busy[connection]
                    match worker.collect():
                        case _Job() as again:
                            waiting.appendleft(again)
                        case result:
                            finished[worker.job.number] = result
                    if waiting and worker.is_alive and not waiting[0].fatal_call:
                        worker.start(waiting.popleft())
                    else:
                        busy.pop(connection).stop()
            yield finished.pop(number)
    finally:
        for worker in busy.values():
            worker.stop()


class _Worker:
    """This process's side of a worker."""

    def __init__(self, task: Task[object], timeout: float, others: list["_Worker"]) -> None:
        self.connection, far_end = Pipe()
        self._lifeline, far_lifeline = Pipe()
        self._calls = memoryview(mmap.mmap(-1, 8)).cast("q")
        _flush()
        self._pid = os.fork()
        if not self._pid:
            for worker in (self, *others):
                worker.connection.close()
                worker._lifeline.close()
            _Server(task, timeout, far_end, self._calls).live(far_lifeline)
        # In a group of its own, it can be ended together with whatever a kernel starts.
        os.setpgid(self._pid, 0)
        far_end.close()
        far_lifeline.close()
        self.is_alive = True

    def start(self, job: _Job) -> None:
        self.job = job
        self.connection.send(job)

    def collect(self) -> Any:
        """The result of its job, or the job that finds out what it died of."""
        job = self.job
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            status, calls = self.stop(), self._calls[0]
            is_news = calls and (not job.fatal_call or calls < job.fatal_call)
            return _Job(job.number, calls, status) if is_news else Death(status)
        if isinstance(answer, Reached):
            return Death(job.status, answer.call, answer.partial)
        if isinstance(answer, BaseException):
            raise answer
        return Death(job.status, partial=answer) if job.fatal_call else answer

    def stop(self) -> int:
        """Gives the status with which it ended."""
        if not self.is_alive:
            return 0
        self.is_alive = False
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        self.connection.close()
        self._lifeline.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


class _Server:
    """The worker's own side."""

    def __init__(
        self, task: Task[object], timeout: float, connection: Connection, calls: memoryview
    ) -> None:
        self._task = task
        self._timeout = timeout
        self._connection = connection
        self._calls = calls
        self._job = _Job(0)
        self._last_call: IO[str] | None = None
        """Where each call is spelled before it is made, in a fork that is expected to die."""

    def live(self, lifeline: Connection) -> NoReturn:
        """Serves until the parent is gone, however that ends."""
        global _server
        _server = self
        try:
            os.setpgid(0, 0)
            faulthandler.disable()
            # A process that a kernel forks must not hide from the parent that this one has died.
            os.register_at_fork(after_in_child=self._connection.close)
            # The default action of an alarm ends even a kernel that never returns to Python.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            # A new thread also gets a new OpenMP team. The forked thread's is gone, and would hang.
            Thread(target=self._serve, daemon=True).start()
            lifeline.poll(None)
            os.killpg(0, signal.SIGKILL)
        finally:
            os._exit(1)

    def _serve(self) -> None:
        try:
            while True:
                self._job = self._connection.recv()
                answer = self._answer()
                signal.setitimer(signal.ITIMER_REAL, 0)
                _flush()
                self._connection.send(answer)
        finally:
            os._exit(1)

    def _answer(self) -> object:
        self._calls[0] = 0
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_CALLS)
        try:
            return self._task(self._job.number, self._calling)
        except Reached as reached:
            return reached
        except Exception as error:
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            return error

    def fatal_call_of(self, action: Callable[[], None], is_hasty: bool) -> str | None:
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_CALLS)
        _flush()
        with TemporaryFile("w+") as last_call:
            if not (child := os.fork()):
                try:
                    self._last_call = last_call
                    self._timeout = (
                        min(self._timeout, _HASTY_SECONDS) if is_hasty else self._timeout
                    )
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Its last words are known.
                    (thread := Thread(target=action)).start()
                    thread.join()
                    last_call.truncate(0)
                finally:
                    os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            last_call.seek(0)
            return (last_call.read() or None) if status == self._job.status else None

    @contextmanager
    def _calling(self, spell: Callable[[], str]) -> Iterator[None]:
        if self._last_call:
            self._last_call.seek(0)
            self._last_call.write(spell())
            self._last_call.truncate()
        else:
            self._calls[0] += 1
            if self._calls[0] == self._job.fatal_call:
                raise Reached(spell())
        signal.setitimer(signal.ITIMER_REAL, self._timeout)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_CALLS)


def _flush() -> None:
    """Or a fork would write what is buffered twice, and a worker's end would lose it."""
    sys.stdout.flush()
    sys.stderr.flush()
