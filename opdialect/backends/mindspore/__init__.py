"""A MindSpore extension: the C++ of `backends.cpp`, and the Python that calls it."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from opdialect.backends.cpp.bindings import package_of
from opdialect.backends.cpp.package import write_sources
from opdialect.backends.mindspore.builtins import HOST, WheelOperators
from opdialect.backends.mindspore.functions import write_functions
from opdialect.backends.stubs import missing_lowering
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.operators.operations import top_level


def missing_passes(module: ModuleOp) -> str:
    return "lower-pyboost,select-kernels" if missing_lowering(module) else "select-kernels"


def emit(context: Context, module: ModuleOp) -> dict[str, str]:
    package = package_of(context, module, HOST)
    choices = [op for op in top_level(module) if isinstance(op, ChoiceOp)]
    functions = write_functions(package.bindings, choices, context)
    return write_sources(package, WheelOperators()) | functions
