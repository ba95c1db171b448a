"""What a stub calls while some thread takes a gradient. `tape` does the recording."""

from typing import Any

from numpy import ndarray

from opdialect.model.errors import OperatorError
from opdialect.runtime.autograd.composites import call_body
from opdialect.runtime.autograd.storage import Storage
from opdialect.runtime.autograd.tape import FOLLOWED_DTYPES, NO_EFFECTS, Effects, each_array
from opdialect.runtime.autograd.watched import Watched, followed_in
from opdialect.runtime.dispatch import Entry
from opdialect.runtime.tracers import TAPE, tapes

__all__ = ["Effects", "before_write", "call_body", "record", "tapes"]


def before_write(entry: Entry, arguments: tuple[Any, ...], written: tuple[Any, ...]) -> None:
    """A kernel is about to take `arguments`. `written` are those it writes, as the caller gave."""
    tape = TAPE.get()
    for value in written:
        for member in value if isinstance(value, tuple | list) else (value,):
            owner = member.tape if type(member) is Watched else None
            if owner is not None and owner is not tape and owner.is_recording:
                raise OperatorError("it writes a tensor that another thread is differentiating")
    if tape is not None:
        tape.before_write(entry, arguments, written)


def record(
    entry: Entry,
    arguments: tuple[Any, ...],
    results: tuple[Any, ...],
    given: tuple[Any, ...],
    effects: Effects = NO_EFFECTS,
) -> Any:
    """Returns the results for the stub to hand back, as the stub's own `return` would.

    `arguments` are as the kernel took them; `given` holds the tensor ones as the caller gave them.
    """
    if (tape := TAPE.get()) is not None:
        if effects is NO_EFFECTS and len(results) == 1:
            return tape.record_one(entry, arguments, results[0], given)
        results = tape.record(entry, arguments, results, given, effects)
    elif effects.differentiable and (source := next(followed_in(given), None)) is not None:
        if effects.written:
            raise OperatorError("it stores a value that another thread is differentiating")
        results = tuple([_unrecorded(entry, result, source) for result in results])
    return results[0] if len(results) == 1 else results or None


def _unrecorded(entry: Entry, result: Any, source: Watched) -> Any:
    def mark(array: ndarray) -> Any:
        if array.dtype not in FOLLOWED_DTYPES:
            return array
        storage = Storage(array.copy(), is_followed=True)
        storage.problem = f"'{entry.operator}' ran in a thread that was not recording"
        return Watched(source.tape, storage.array, storage)

    return each_array(result, mark)
