# ruff: noqa
import numpy as np

import opdialect
from opdialect import Tensor

my = opdialect.Dialect("my")
ms = opdialect.load("ms").operators


@my.composite
def writes_through_a_view(x: Tensor) -> Tensor:
    # expected-error @below {{'ms.inplace_copy' writes 'x', which 'writes_through_a_view' does not declare as written}}
    ms.inplace_copy(x[0], x[1])
    return x + 1


@my.composite
def writes_its_own_copy(x: Tensor) -> Tensor:
    return ms.inplace_copy(x.copy(), x)


@my.composite
def itself(x: Tensor) -> Tensor:
    return itself(x) + 1  # expected-error {{the body of 'itself' calls itself, so it has no end}}


@my.composite
def ping(x: Tensor) -> Tensor:
    return pong(x)  # expected-error {{the body of 'ping' calls itself through 'my.pong'}}


@my.composite
def pong(x: Tensor) -> Tensor:
    return ping(x)  # expected-error {{the body of 'pong' calls itself through 'my.ping'}}


@my.composite
def describes(x: Tensor) -> Tensor:
    # expected-error @below {{a body gets its tensors from operators; only a shape rule describes them}}
    return Tensor(x.shape, x.dtype)


@my.composite
def silent(x: Tensor) -> Tensor:  # expected-error {{the body of 'silent' must return its result}}
    ms.exp(x)


@my.composite
def short(x: Tensor) -> tuple[Tensor, Tensor]:  # expected-error {{'short' has 2 results}}
    return x


@my.composite
def breaks_a_constraint(x: Tensor) -> Tensor:
    return ms.chunk(x, 0, 0)[0]  # expected-error {{chunk: 'chunks' must be at least 1, got 0}}


@my.composite
def in_numpy(x: Tensor) -> Tensor:
    # expected-error @below {{'np.exp' is NumPy's, and cannot be compiled; call an operator of ms}}
    return np.exp(x)
