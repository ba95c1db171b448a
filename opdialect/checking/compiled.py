"""Kernels in C++, in the place of a library's NumPy kernels."""

import os
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from os import PathLike

from opdialect.api.build import load_kernels
from opdialect.api.library import Library
from opdialect.checking.fences import GuardedKernel
from opdialect.checking.sources import Source, library_of
from opdialect.diagnostics import error_at
from opdialect.runtime.dispatch import DEFAULT_DEVICE


def with_kernels(source: Source, *kernel_files: str | PathLike[str]) -> Library:
    """A copy of a library that runs the kernels of `kernel_files`, poisoned and fenced.

    Where `check` reports a kernel's use of memory, a call of its stub raises `OperatorError`.
    """
    library, _ = library_of(source)
    if library.is_built_in:
        message = f"'{library.name}' is built in; define the operators of your kernels in a source"
        raise error_at(None, message)
    library = deepcopy(library)
    stubs, names = load_kernels(library, kernel_files)
    for name in names:
        operator = library[name]
        reference = library.stubs().get_kernel(name)
        kernel = GuardedKernel(operator.definition, partial(stubs.kernel, name), reference)
        # Only here, and not for every module that looks for a kernel by the operator's name.
        assert operator.schema.kernels is not None
        operator.schema.kernels.set(operator.definition.op_name, kernel, DEFAULT_DEVICE)
    return library


def expression_with_kernels(library: str, kernel_files: Sequence[str | PathLike[str]]) -> str:
    """`library` is an expression too."""
    files = ", ".join(repr(os.fspath(file)) for file in kernel_files)
    return f"opdialect.with_kernels({library}, {files})"
