"""Finds the kernel of each stub, by operator and device.

The search happens at a stub's first call, and again after any change to a table, so that a call
itself costs one attribute.
"""

from collections.abc import Callable, Hashable, Iterable
from threading import RLock
from typing import Any, TypeAlias
from weakref import WeakSet

from opdialect.core.built_in import BUILT_IN
from opdialect.core.errors import OperatorError
from opdialect.core.limits import REMEMBERED_CALLS

Kernel: TypeAlias = Callable[..., Any]

DEFAULT_DEVICE = "CPU"
BUILT_IN_PREFIX = f"{BUILT_IN}."

_lock = RLock()
_bound: "WeakSet[Entry]" = WeakSet()


class NoKernelError(OperatorError):
    """The call is valid, but nothing computes it."""


class KernelSignatureError(OperatorError, TypeError):
    """A kernel cannot take the arguments of its operator."""


class KernelResultError(OperatorError):
    """A kernel returned something other than what its operator's definition and rule say."""


class KernelTable:
    """Kernels by device and by the operator's name in the IR, such as `my.rms_norm`."""

    def __init__(self) -> None:
        self._kernels: dict[tuple[str, str], Kernel] = {}

    def get(self, operator: str, device: str) -> Kernel | None:
        return self._kernels.get((operator, device))

    def set(self, operator: str, kernel: Kernel | None, device: str) -> None:
        """None takes the kernel away."""
        if kernel is not None and not callable(kernel):
            raise TypeError(f"the kernel of '{operator}' must be callable, got {kernel!r}")
        with _lock:
            if kernel is None:
                self._kernels.pop((operator, device), None)
            else:
                self._kernels[operator, device] = kernel
            _unbind(entry for entry in _bound if entry.operator == operator)


REGISTERED = KernelTable()
"""What `register_kernel` was given."""

ATTACHED = KernelTable()
"""The latest kernel that any library attached under each name. Written modules search it."""


def register_kernel(operator: str, kernel: Kernel | None, device: str = DEFAULT_DEVICE) -> None:
    """Sets the kernel of `dialect.operator` for the whole process; None takes it away again."""
    if "." not in operator:
        raise ValueError(f"name the operator with its dialect, as in 'my.{operator}'")
    REGISTERED.set(operator, kernel, device)
    ATTACHED.set(operator, kernel, device)


class Dispatcher:
    """The entries of one module or one `Stubs`, and where they look for kernels."""

    def __init__(
        self,
        tables: Iterable[KernelTable] = (ATTACHED,),
        device: str = DEFAULT_DEVICE,
        built_in: bool = False,
    ) -> None:
        """With `built_in`, the dialect `ms` is the library's, whose kernels come last."""
        self._tables = tuple(tables)
        self._built_in = built_in
        self.device = device

    def entry(self, operator: str, devices: Iterable[tuple[str, str | None]] = ()) -> "Entry":
        return Entry(self, operator, {device for device, kernel in devices if kernel is None})

    def select(self, device: str) -> None:
        """Sends all later calls to the kernels of `device`."""
        with _lock:
            self.device = device
            _unbind(entry for entry in _bound if entry.dispatcher is self)

    def find(self, operator: str) -> Kernel | None:
        for table in self._tables:
            if (kernel := table.get(operator, self.device)) is not None:
                return kernel
        return None

    def find_built_in(self, operator: str) -> Kernel | None:
        is_built_in = self._built_in and operator.startswith(BUILT_IN_PREFIX)
        if not is_built_in or self.device != DEFAULT_DEVICE:
            return None
        from opdialect.runtime.kernels import built_in_kernel

        return built_in_kernel(operator.removeprefix(BUILT_IN_PREFIX))


class Entry:
    """What one stub keeps between calls."""

    def __init__(self, dispatcher: Dispatcher, operator: str, unsupported: set[str]) -> None:
        self.dispatcher = dispatcher
        self.operator = operator
        self.kernel: Kernel = self._bind_and_call
        self.passed: set[Hashable] = set()
        """The shapes, dtypes and attributes that the shape rule is known to accept."""
        self.origin: Any = None
        """The `Operator`, if a library compiled the stub."""
        self.written_rule: tuple[Callable[..., Any], dict[str, Kernel]] | None = None
        """In a written module, the gradient function and the module's stubs that it calls."""
        self.gradient: Any = None
        """The gradient rule, once a backward pass has needed it."""
        self._unsupported = unsupported

    def remember(self, *call: Hashable) -> None:
        if len(self.passed) >= REMEMBERED_CALLS:
            self.passed.clear()
        self.passed.add(call)

    def _bind_and_call(self, *arguments: Any) -> Any:
        # This imports, so it must not hold the lock.
        built_in = self.dispatcher.find_built_in(self.operator)
        with _lock:
            kernel = self.dispatcher.find(self.operator) or built_in
            if kernel is None:
                raise self._no_kernel()
            self.kernel = kernel
            _bound.add(self)
        return kernel(*arguments)

    def _no_kernel(self) -> OperatorError:
        device = self.dispatcher.device
        excluded = ", which its definition leaves out" if device in self._unsupported else ""
        return NoKernelError(
            f"no kernel for device '{device}'{excluded}; attach one with @operator.kernel, or call "
            f"opdialect.runtime.register_kernel({self.operator!r}, function)"
        )


def _unbind(entries: Iterable[Entry]) -> None:
    for entry in list(entries):
        entry.kernel = entry._bind_and_call
        _bound.discard(entry)
