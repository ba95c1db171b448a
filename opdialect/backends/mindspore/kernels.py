"""The declarations of users' kernels, and a file to start writing them from."""

from collections.abc import Sequence

from opdialect.backends.mindspore import cpp
from opdialect.backends.mindspore.signatures import kernel_parameters
from opdialect.backends.mindspore.units import Unit

_VOCABULARY = ("Number", "Output", "Shape", "Tensor", "for_dtype", "refuse")


def write_declarations(units: Sequence[Unit]) -> str:
    source = cpp.Source("opdialect/kernel.h", is_header=True)
    with source.namespace("kernels"):
        for name in _VOCABULARY:
            source.add(f"using opdialect::{name};")
        source.add()
        for unit in units:
            source.wrapped(f"void {unit.identifier}(", kernel_parameters(unit), ");")
    return source.text()


def write_skeleton(units: Sequence[Unit]) -> str:
    """Each definition is qualified, so one that no longer fits its operator does not compile."""
    source = cpp.Source("kernels.h")
    source.lines[0] = cpp.comment("Inputs are contiguous and checked, and results are allocated.")
    for unit in units:
        if summary := unit.stub.doc.strip().partition("\n")[0]:
            source.add(cpp.comment(summary))
        source.wrapped(f"void kernels::{unit.identifier}(", kernel_parameters(unit), ") {")
        with source.block(None):
            source.add('refuse("the kernel is not written yet");')
        source.add()
    return source.text()
