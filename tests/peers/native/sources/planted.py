"""Operators that double a vector. Each of their kernels in planted.cc has one fault, or none."""

from typing import Annotated

import opdialect
from opdialect import Constraint, Tensor

my = opdialect.Dialect("planted")

DTYPES = ("bfloat16", "float32", "float64")
Vector = Annotated[Tensor, Constraint(dtypes=DTYPES, ranks=(1,))]
Strided = Annotated[Tensor, Constraint(dtypes=DTYPES, ranks=(1,), strided=True)]

NAMES = """sound skips_last adds_to_output writes_past_end writes_before_start writes_far_off
reads_past_end changes_input overruns_workspace reads_workspace ignores_strides crashes aborts hangs
throws wrong_when_negative wrong_in_bfloat16 wrong_when_long shares_between_parts"""

TAKE_STRIDES = ("sound", "ignores_strides")

for name in NAMES.split():

    @my.operator(name=name, differentiable=False)
    def double(x: Strided if name in TAKE_STRIDES else Vector) -> Tensor:
        return Tensor(x.shape, x.dtype)

    double.kernel(lambda x: x + x)


@my.composite
def differs_from_body(x: Vector) -> Tensor:
    return x + x


@my.operator(inplace="x", differentiable=False)
def writes_the_gaps(x: Strided) -> Tensor:
    return x


@my.operator(differentiable=False)
def has_no_reference(x: Vector) -> Tensor:
    return Tensor(x.shape, x.dtype)
