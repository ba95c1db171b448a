"""Define an operator once; get its verifier, shape inference, dispatch stubs and bindings.

This module puts the layers together, and none of them imports it. Everything loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opdialect import api
from opdialect.model.built_in import BUILT_INS, TYPE_READERS, BuiltIn
from opdialect.model.version import VERSION

if TYPE_CHECKING:
    from opdialect.api import *  # noqa: F403
    from opdialect.checking.checker import Checker as Checker
    from opdialect.checking.checker import CheckError as CheckError
    from opdialect.checking.checker import check as check
    from opdialect.checking.compatibility import diff as diff
    from opdialect.checking.compiled import with_kernels as with_kernels

__version__ = VERSION

BUILT_INS["ms"] = BuiltIn(
    library="opdialect.libraries.ms.definitions:ms",
    functors="opdialect.libraries.ms.functors:SHIPPED",
    find_kernel="opdialect.libraries.ms.kernels:built_in_kernel",
    why_no_kernel="opdialect.libraries.ms.cannot_run:why_no_kernel",
    load_patterns="opdialect.libraries.ms:load_patterns",
    load_overloads="opdialect.libraries.ms.overloads:declare",
)
TYPE_READERS["xdsl"] = "opdialect.operators.tensor_types:spec_of"
BUILT_INS["onnx"] = BuiltIn(
    library="opdialect.libraries.onnx.definitions:onnx",
    find_kernel="opdialect.libraries.onnx.sequence_kernels:built_in_kernel",
    extra="onnx",
)
BUILT_INS["aten"] = BuiltIn(library="opdialect.libraries.aten.definitions:aten")

_HOMES = {
    **dict.fromkeys(api.__all__, "opdialect.api"),
    **dict.fromkeys(("CheckError", "Checker", "check"), "opdialect.checking.checker"),
    "with_kernels": "opdialect.checking.compiled",
    "diff": "opdialect.checking.compatibility",
}

__all__ = sorted(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opdialect' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
