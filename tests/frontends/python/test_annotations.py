"""Signatures in the spellings that Python programmers use."""

from __future__ import annotations

from enum import Enum
from typing import Optional, Union

import numpy as np
import pytest

from opdialect import DiagnosticError, Dialect, DType, OperatorError, Tensor, TensorSpec, require

X = TensorSpec((2, 3), "float32")
HALF = np.float32(0.5)


class Side(Enum):
    LEFT = "left"
    RIGHT = "right"


def test_a_union_is_one_kind_with_casts():
    @Dialect("my").operator
    def scaled(
        x: Optional["Tensor"],  # noqa: UP037, UP045
        y: Tensor | float,
        axes: Union[int, list[int], None] = None,  # noqa: UP007
        alpha: int | float = 1,
    ) -> Tensor:
        return Tensor(axes or (), y.dtype)

    assert [each.type_name for each in scaled.arguments] == [
        "tensor?",
        "tensor",
        "list<int>?",
        "number",
    ]
    assert scaled.infer(None, 2, axes=4) == (TensorSpec((4,), "int64"),)


def test_numpy_dtypes_and_scalars_are_their_names_and_numbers():
    @Dialect("my").operator
    def cast(
        x: Tensor, to: DType = np.int8, scale: float = HALF, like: np.dtype | None = None
    ) -> Tensor:
        require(x.dtype == np.float32)
        return Tensor(x.shape, to if like is None else np.bool_)

    assert cast.defaults == {"to": "int8", "scale": 0.5, "like": None}
    assert cast.infer(X, like="int16") == (TensorSpec((2, 3), "bool"),)
    with pytest.raises(OperatorError, match=r"cast: requires x.dtype == np.float32"):
        cast.infer(TensorSpec((), "int8"))


def test_an_enum_class_is_an_enum_of_its_strings():
    @Dialect("my").operator
    def end(x: Tensor, side: Side = Side.LEFT) -> Tensor:
        return Tensor([x.shape[0 if side is Side.LEFT else -1]], x.dtype)

    assert end.arguments[1].choices == ("left", "right")
    sides = [(), (Side.RIGHT,), ("right",)]
    assert [end.infer(X, *side)[0].shape for side in sides] == [(2,), (3,), (3,)]


def test_what_has_no_one_kind_is_refused():
    @Dialect("my").operator
    def odd(x: Tensor | str, pair: tuple[int, int]) -> Tensor: ...

    with pytest.raises(DiagnosticError, match=r"(?s)'x' has the type.*'pair' has a fixed length"):
        odd.infer(X)


def test_an_operator_without_a_rule_needs_no_source():
    names = {"Tensor": Tensor}
    exec("def typed_in(x: Tensor) -> Tensor:\n    'A doc.'\n    ...", names)
    assert Dialect("my").operator(names["typed_in"]).infer(X)[0].shape is None
