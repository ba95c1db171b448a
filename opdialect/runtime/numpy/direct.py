"""What the specialised calls of a program run. See the note "direct calls"."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

from numpy import asarray, ndarray

from opdialect.model.errors import OperatorError
from opdialect.runtime.dispatch import Entry, Kernel
from opdialect.runtime.numpy.arrays import refuse_if_too_large
from opdialect.runtime.numpy.numbers import EXACT_KERNELS, Converted

FLOAT_KERNELS: dict[str, Kernel] = {}
"""By operator, the NumPy function that its built-in kernel calls if all its tensors are floats."""


class Callees:
    """Two namespaces with the same functions. Each run of a program's function picks one."""

    def __init__(self) -> None:
        # They are modules because Python finds the functions of no other object as fast.
        self.stubs: Any = ModuleType("stubs")
        self.kernels: Any = ModuleType("kernels")
        """Has the stub here too, for as long as an operator has a user's kernel."""

    def add(
        self,
        name: str,
        entry: Entry,
        stub: Kernel,
        numbers: Sequence[ndarray] = (),
        takes_floats: bool = False,
        gives_scalar: bool = False,
    ) -> None:
        """`numbers` are the arguments that stand for Python numbers."""
        is_rounded = any(type(number) is Converted for number in numbers)

        def callee(kernel: Kernel | None) -> Kernel:
            if kernel is not None and is_rounded:
                kernel = EXACT_KERNELS.get(entry.operator)
            elif kernel is not None and takes_floats:
                kernel = FLOAT_KERNELS.get(entry.operator, kernel)
            if kernel is None:
                return stub
            return partial(_as_array, kernel) if gives_scalar or is_rounded else kernel

        def bind_and_call(*arguments: Any) -> Any:
            entry.lend_built_in(lambda kernel: set_callee(callee(kernel)), unbind)
            return getattr(self.kernels, name)(*arguments)

        set_callee = partial(setattr, self.kernels, name)
        unbind = partial(set_callee, bind_and_call)
        unbind()
        setattr(self.stubs, name, stub)


def _as_array(kernel: Kernel, *arguments: Any) -> ndarray:
    return asarray(kernel(*arguments))


def blame(operator: str, error: Exception) -> None:
    """Treats an error from a kernel as the stub of `operator` would. It may raise another."""
    if isinstance(error, OperatorError):
        error.within(operator).__cause__ = None
        return
    try:
        refuse_if_too_large(operator, error)
    except OperatorError as refusal:
        # Only the first traceback shows which call of the program it was.
        raise refusal.with_traceback(error.__traceback__) from None
