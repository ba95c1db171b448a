"""How libraries, operators, programs and modules are pickled and deep-copied.

Each is written by a pickler of our own, and `pickle` carries the bytes. That pickler knows what
the stock one cannot write: local functions, classes made at run time, and IR, whose linked lists
would exhaust the stack.
"""

import copyreg
from typing import Any, Self, TypeAlias

from xdsl.dialects.builtin import ModuleOp

Recipe: TypeAlias = tuple[Any, ...]
"""What `__reduce__` returns."""


class Packed:
    """Pickled by reference where another process can find it, and otherwise by value."""

    def pickled_reference(self) -> Recipe | None:
        return None

    def __reduce__(self) -> Recipe:
        from opdialect.operators.pickler import Parcel

        return self.pickled_reference() or Parcel(self).__reduce__()

    def __copy__(self) -> Self:
        return self


def _reduce_module(module: ModuleOp) -> Recipe:
    from opdialect.operators.flat_ir import FlatIR
    from opdialect.operators.pickler import Parcel, rebuilt_module

    return rebuilt_module, (Parcel(FlatIR.of(module)),)


def pickle_as_module(cls: type[ModuleOp]) -> None:
    copyreg.pickle(cls, _reduce_module)


pickle_as_module(ModuleOp)
