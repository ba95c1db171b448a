"""Comparisons, and operators on bools and bits."""

import math
from typing import Literal

from opdialect.libraries.common.bits import shifted
from opdialect.libraries.ms.bodies import is_nan
from opdialect.libraries.onnx.base import Value, body, ms


@body("Equal", differentiable=False)
def equal(A: Value, B: Value) -> Value:
    return ms.equal(A, B)


@body("Less", differentiable=False)
def less(A: Value, B: Value) -> Value:
    return ms.less(A, B)


@body("LessOrEqual", differentiable=False)
def less_or_equal(A: Value, B: Value) -> Value:
    return ms.less_equal(A, B)


@body("Greater", differentiable=False)
def greater(A: Value, B: Value) -> Value:
    return ms.greater(A, B)


@body("GreaterOrEqual", differentiable=False)
def greater_or_equal(A: Value, B: Value) -> Value:
    return ms.greater_equal(A, B)


@body("And", differentiable=False)
def and_(A: Value, B: Value) -> Value:
    return ms.logical_and(A, B)


@body("Or", differentiable=False)
def or_(A: Value, B: Value) -> Value:
    return ms.logical_or(A, B)


@body("Xor", differentiable=False)
def xor(A: Value, B: Value) -> Value:
    return ms.logical_xor(A, B)


@body("Not", differentiable=False)
def not_(X: Value) -> Value:
    return ms.logical_not(X)


@body("Where")
def where(condition: Value, X: Value, Y: Value) -> Value:
    return ms.select(condition, X, Y)


@body("IsNaN", differentiable=False)
def isnan(X: Value) -> Value:
    return is_nan(X)


@body("IsInf", differentiable=False)
def isinf(X: Value, detect_negative: int, detect_positive: int) -> Value:
    if detect_negative and detect_positive:
        return ms.isinf(X)
    if detect_negative or detect_positive:
        return ms.equal(X, math.inf if detect_positive else -math.inf)
    return ms.zeros(X.shape, "bool")


@body("BitwiseAnd", differentiable=False)
def bitwise_and(A: Value, B: Value) -> Value:
    return ms.bitwise_and_tensor(A, B)


@body("BitwiseOr", differentiable=False)
def bitwise_or(A: Value, B: Value) -> Value:
    return ms.bitwise_or_tensor(A, B)


@body("BitwiseXor", differentiable=False)
def bitwise_xor(A: Value, B: Value) -> Value:
    return ms.bitwise_xor_tensor(A, B)


@body("BitwiseNot", differentiable=False)
def bitwise_not(X: Value) -> Value:
    return ms.bitwise_not(X)


@body("BitShift", differentiable=False)
def bit_shift(X: Value, Y: Value, direction: Literal["LEFT", "RIGHT"]) -> Value:
    return shifted(X, Y, direction)
