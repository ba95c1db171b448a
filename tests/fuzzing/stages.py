"""Takes a file as far as a user would: reads, verifies, prints, infers, compiles and runs it."""

import math
from contextlib import suppress

import numpy as np

import opdialect
from opdialect import DiagnosticError, OperatorError, TensorSpec
from opdialect.diagnostics import Report
from opdialect.model.dtypes import DTYPES
from opdialect.operators.tensor_types import spec_of
from opdialect.runtime.numpy.dtypes import numpy_dtype
from opdialect.text.printer import print_module
from opdialect.text.resources import ResourceTable

MOST_ELEMENTS = 100_000
"""Of an input that is made for a run, and of a weight that is printed."""


def is_accepted(path, passes="infer-shapes"):
    """False if a stage refuses it with a message. Any other failure is raised."""
    context, report = opdialect.new_context(), Report()
    try:
        module = opdialect.read(path, context=context, report=report)
        check_that_it_reads_back(module, context)
        opdialect.run_passes(module, passes, context, report=report)
        check_that_it_reads_back(module, context)
        program = opdialect.Program(module, context)
    except DiagnosticError as error:
        assert path.name in str(error) or error.diagnostics[0].location, f"no place: {error}"
        return False
    if "main" in program:
        inputs = [example_of(spec_of(each.type)) for each in module.ops.last.args]
        if all(each is not None for each in inputs):
            with suppress(OperatorError), np.errstate(all="ignore"):
                program["main"](*inputs)
    return True


def check_that_it_reads_back(module, context):
    """A model is not verified while it is read, so its mistakes may reach the later stages."""
    try:
        opdialect.verify(module, context, Report())
    except DiagnosticError:
        return
    try:
        resources = ResourceTable(elide_above=MOST_ELEMENTS)
        text = print_module(module, context.loaded_dialects, resources=resources)
        opdialect.parse(text, report=Report())
    except DiagnosticError as error:
        raise AssertionError(f"the printed text does not read back: {error}") from None


def example_of(spec: TensorSpec | None):
    if spec is None or spec.shape is None or spec.dtype not in DTYPES or spec.dtype == "int4":
        return None
    shape = [size if isinstance(size, int) else 2 for size in spec.shape]
    if len(shape) > 32 or math.prod(size or 1 for size in shape) > MOST_ELEMENTS:
        return None
    return np.ones(shape, numpy_dtype(spec.dtype))
