"""A MindSpore extension: C++ stubs, shape rules and functors, and the Python that calls them.

`include/` and `src/` hold the C++ that is the same for all operators.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.stubs import missing_lowering as missing_passes

__all__ = ["emit", "missing_passes"]


def emit(context: Context, module: ModuleOp) -> dict[str, str]:
    from opdialect.backends.mindspore.package import package_of, write_package

    return write_package(package_of(context, module))
