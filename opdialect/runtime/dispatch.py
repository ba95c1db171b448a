"""Finds the kernel of each stub, by operator and device.

The search happens at a stub's first call, and again after any change to a table, so that a call
itself costs one attribute.
"""

import gc
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from weakref import WeakSet

from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import OperatorError
from opdialect.model.limits import REMEMBERED_CALLS
from opdialect.runtime.kernel_errors import KernelResultError, KernelSignatureError
from opdialect.runtime.kernel_signatures import Kernel, by_position

if TYPE_CHECKING:
    from opdialect.runtime.contracts import Contract

__all__ = ["Kernel", "KernelResultError", "KernelSignatureError"]

DEFAULT_DEVICE = "CPU"
BUILT_IN_PREFIX = f"{BUILT_IN}."

_lock = RLock()
_bound: "WeakSet[Entry]" = WeakSet()
_clock = count()


class NoKernelError(OperatorError):
    """The call is valid, but nothing computes it."""


class KernelTable:
    """Kernels by the operator's name in the IR, such as `my.rms_norm`, and by device."""

    def __init__(self, borrows: bool = False) -> None:
        self.borrows = borrows
        """Whether programs may look elsewhere for a kernel that it lacks. That is so for the
        operators of a source, which a user may load a second time to attach their kernels."""
        self._kernels: dict[tuple[str, str], Kernel] = {}
        self._times: dict[tuple[str, str], int] = {}

    def get(self, operator: str, device: str) -> Kernel | None:
        return self._kernels.get((operator, device))

    def items(self) -> list[tuple[tuple[str, str], Kernel]]:
        return [*self._kernels.items()]

    def time_of(self, operator: str, device: str) -> int:
        """Greater for a kernel that was set later, in any table."""
        return self._times.get((operator, device), -1)

    def set(self, operator: str, kernel: Kernel | None, device: str) -> None:
        """None takes the kernel away."""
        with _lock:
            if kernel is None:
                self._kernels.pop((operator, device), None)
            else:
                self._kernels[operator, device] = kernel
                self._times[operator, device] = next(_clock)
            _unbind(entry for entry in _bound if entry.operator == operator)

    def __reduce__(self) -> str | tuple[Any, ...]:
        for name in ("REGISTERED", "ATTACHED", "ATTACHED_TO_BUILT_IN"):
            if self is globals()[name]:
                return name
        return KernelTable, (self.borrows,), self.items()

    def __setstate__(self, items: Iterable[tuple[tuple[str, str], Kernel]]) -> None:
        """Its kernels count as set now, since times mean nothing in another process."""
        for (operator, device), kernel in items:
            self.set(operator, kernel, device)


REGISTERED = KernelTable()
"""What `register_kernel` was given."""

ATTACHED = KernelTable()
"""The latest kernel that any library attached under each name."""

ATTACHED_TO_BUILT_IN = KernelTable()
"""The kernels that users have put in place of built-in ones."""


class Search(NamedTuple):
    """Where a stub looks for its kernel."""

    tiers: tuple[tuple[KernelTable, ...], ...]
    """They are tried in order. Among the tables of one tier, the latest kernel wins."""
    built_in: bool = False
    """Whether the built-in kernel of that name comes last, for a dialect named `ms`."""

    @classmethod
    def of_library(cls, own: KernelTable) -> "Search":
        return cls(((own,), (REGISTERED,)), built_in=own is ATTACHED_TO_BUILT_IN)

    @classmethod
    def of_program(cls, own: KernelTable) -> "Search":
        """For an operator that is known to come from the library that has `own`."""
        if own.borrows:
            return cls(((own, REGISTERED), (ATTACHED,)), built_in=True)
        return cls(((own, REGISTERED),), built_in=own is ATTACHED_TO_BUILT_IN)

    def users_kernel(self, operator: str, device: str) -> Kernel | None:
        for tier in self.tiers:
            if tables := [table for table in tier if table.get(operator, device) is not None]:
                latest = max(tables, key=lambda table: table.time_of(operator, device))
                return latest.get(operator, device)
        return None

    def portable(self, operator: str) -> "Search":
        """One that finds in another process, on every device, what this one finds now."""
        found = KernelTable()
        keys = {key for tier in self.tiers for table in tier for key, _ in table.items()}
        for device in sorted(device for name, device in keys if name == operator):
            found.set(operator, self.users_kernel(operator, device), device)
        first, *later = self.tiers
        shared = [table for table in first if table in (REGISTERED, ATTACHED, ATTACHED_TO_BUILT_IN)]
        return self._replace(tiers=((found, *shared), *later))

    def built_in_kernel(self, operator: str, device: str) -> Kernel | None:
        if not (self.built_in and operator.startswith(BUILT_IN_PREFIX)) or device != DEFAULT_DEVICE:
            return None
        from opdialect.libraries.ms.kernels import built_in_kernel

        return built_in_kernel(operator.removeprefix(BUILT_IN_PREFIX))


class Definitions(Protocol):
    def argument_names(self, operator: str) -> Sequence[str] | None:
        """None unless it defines `operator`, which is a name in the IR."""


KNOWN_DEFINITIONS: WeakSet[Definitions] = WeakSet()
"""The libraries and written modules of this process."""


def check_kernel(operator: str, kernel: Kernel, arguments: Sequence[str] | None) -> None:
    """Refuses a kernel that cannot take `arguments`, where those are known."""
    if not callable(kernel):
        raise TypeError(f"the kernel of '{operator}' must be callable, got {kernel!r}")
    try:
        if arguments is not None:
            by_position(kernel, arguments)
    except KernelSignatureError as error:
        raise error.within(operator) from None


def register_kernel(operator: str, kernel: Kernel | None, device: str = DEFAULT_DEVICE) -> None:
    """Sets the kernel of `dialect.operator` for the whole process; None takes it away again."""
    if "." not in operator:
        raise ValueError(f"name the operator with its dialect, as in 'my.{operator}'")
    if kernel is not None:
        check_kernel(operator, kernel, None)
        if _misfit(operator, kernel):
            gc.collect()  # A library that nothing refers to any more has no say.
            if error := _misfit(operator, kernel):
                raise error
    REGISTERED.set(operator, kernel, device)


def _misfit(operator: str, kernel: Kernel) -> KernelSignatureError | None:
    """The mistake, if there are definitions of this name and the kernel fits none of them."""
    misfit = None
    for definitions in list(KNOWN_DEFINITIONS):
        if (arguments := definitions.argument_names(operator)) is not None:
            try:
                check_kernel(operator, kernel, arguments)
                return None
            except KernelSignatureError as error:
                misfit = error.with_traceback(None)
    return misfit


class Dispatcher:
    """The entries of one module, and the device that they run on."""

    def __init__(
        self, device: str = DEFAULT_DEVICE, built_in: bool = False, defines_ms: bool = False
    ) -> None:
        """With `built_in`, operators of `ms` have built-in kernels. They are the built-in
        library's operators, unless the module `defines_ms` itself."""
        self.device = device
        self.entries: dict[str, Entry] = {}
        self._built_in = built_in
        self._defines_ms = defines_ms
        KNOWN_DEFINITIONS.add(self)

    def entry(self, operator: str, devices: Iterable[tuple[str, str | None]] = ()) -> "Entry":
        if self._built_in and not self._defines_ms and operator.startswith(BUILT_IN_PREFIX):
            search = Search.of_program(ATTACHED_TO_BUILT_IN)
        else:
            search = Search(((ATTACHED, REGISTERED),), self._built_in)
        unsupported = {device for device, kernel in devices if kernel is None}
        self.entries[operator] = Entry(self, operator, search, unsupported)
        return self.entries[operator]

    def select(self, device: str) -> None:
        """Sends all later calls to the kernels of `device`."""
        with _lock:
            self.device = device
            _unbind(self.entries.values())

    def argument_names(self, operator: str) -> Sequence[str] | None:
        entry = self.entries.get(operator)
        # For a library's stub, the library answers.
        if entry is None or entry.origin is not None or entry.contract is None:
            return None
        return entry.contract().arguments


class Entry:
    """What one stub keeps between calls."""

    def __init__(
        self, dispatcher: Dispatcher, operator: str, search: Search, unsupported: set[str]
    ) -> None:
        self.dispatcher = dispatcher
        self.operator = operator
        self.search = search
        self.kernel: Kernel = self._bind_and_call
        self.runs_built_in = False
        """Whether the kernel that it last bound is the built-in one."""
        self.contract: Callable[[], Contract] | None = None
        """Gives what a user's kernel is held to. Built-in kernels never ask for it."""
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

    def bound(self) -> Kernel:
        """What the next call runs: a built-in kernel as it is, or a user's under its contract."""
        if self in _bound:
            return self.kernel
        device = self.dispatcher.device
        # These two import, so they must not hold the lock.
        kernel = self.search.built_in_kernel(self.operator, device)
        has_users = self.search.users_kernel(self.operator, device) is not None
        contract = self.contract() if has_users and self.contract else None
        with _lock:
            if (users := self.search.users_kernel(self.operator, device)) is not None:
                contract = contract or (self.contract and self.contract())
                kernel = contract.enforced_on(users) if contract else users
            self.runs_built_in = users is None
            if kernel is None:
                raise self._no_kernel()
            self.kernel = kernel
            _bound.add(self)
        return kernel

    def _bind_and_call(self, *arguments: Any) -> Any:
        return self.bound()(*arguments)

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
