"""`check` holds whatever an operator has besides its body against that body."""

import numpy as np
import pytest

import opdialect
from opdialect import FloatTensor, Tensor

ms = opdialect.load("ms").operators


@pytest.fixture
def softsign():
    @opdialect.Dialect("specified").composite
    def softsign(x: FloatTensor) -> Tensor:
        return x / (abs(x) + 1)

    return softsign


def errors_of(operator):
    (outcome,) = opdialect.Checker(operator, calls=24, jobs=0)
    return [(finding.kind, finding.message) for finding in outcome.errors], outcome


def test_a_body_alone_is_checked_with_its_gradient(softsign):
    errors, outcome = errors_of(softsign)
    assert not errors and outcome.valid and outcome.gradients


def test_a_kernel_that_agrees_passes(softsign):
    softsign.kernel(lambda x: (x / (abs(x) + 1)).astype(x.dtype))
    errors, outcome = errors_of(softsign)
    assert not errors and outcome.gradients


def test_a_kernel_with_other_values_is_found(softsign):
    softsign.kernel(np.tanh)
    ((kind, message),), _ = errors_of(softsign)
    assert kind == "body" and "but the body gives" in message


def test_a_rule_and_a_kernel_with_another_shape_are_found(softsign):
    @softsign.rule
    def _(x):
        return Tensor((1, *x.shape), x.dtype)

    softsign.kernel(lambda x: (x / (abs(x) + 1)).astype(x.dtype)[None])
    ((kind, message),), _ = errors_of(softsign)
    assert kind == "body" and "'output' is" in message


def test_another_gradient_is_found(softsign):
    @softsign.gradient
    def _(x, dout):
        return dout / (abs(x) + 1)

    errors, _ = errors_of(softsign)
    assert errors == [("body", "the gradient rule gives 'x' another gradient than the body does")]
