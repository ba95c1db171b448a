"""The table of the library's NumPy kernels. The modules here hold what families of them share.

A kernel takes the operator's arguments by position, converted, promoted and checked. It returns an
array, a list of them for a tensor list, or a tuple for several results.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from opdialect.libraries.ms import family_modules
from opdialect.model.built_in import BUILT_IN
from opdialect.runtime.numpy.direct import FLOAT_KERNELS

Kernel: TypeAlias = Callable[..., Any]
_Kernel = TypeVar("_Kernel", bound=Kernel)

KERNELS: dict[str, Kernel] = {}


def kernel(function: _Kernel) -> _Kernel:
    """Registers a function under its name. `max_` is the kernel of `max`."""
    KERNELS[function.__name__.removesuffix("_")] = function
    return function


def on_floats(name: str, function: Kernel) -> None:
    """Says that on floats the kernel of `name` only calls `function`, so a program may do that."""
    FLOAT_KERNELS[f"{BUILT_IN}.{name}"] = function


def built_in_kernel(name: str) -> Kernel | None:
    """Imports families until one has the kernel."""
    for family in family_modules("kernels"):
        if name in KERNELS:
            break
        import_module(family)
    return KERNELS.get(name)
