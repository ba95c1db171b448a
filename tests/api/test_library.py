"""Definitions as a library: look-up, classes in the caller's own context, attached rules."""

from typing import Annotated, Any, Literal

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, TensorType, f32
from xdsl.dialects.func import Func
from xdsl.ir import Block
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

import opdialect
from opdialect import (
    Constraint,
    DiagnosticError,
    Dialect,
    DType,
    Number,
    OperatorError,
    Tensor,
    TensorSpec,
    Unsigned,
)

ms = opdialect.load("ms")


def test_operators_are_found_by_name():
    assert "add_ext" in ms and "nothing" not in ms and "relu" in list(ms)
    assert [argument.name for argument in ms["add_ext"].arguments] == ["input", "other", "alpha"]
    assert ms["sum_ext"].defaults == {"dim": None, "keepdim": False, "dtype": None}
    with pytest.raises(KeyError, match="did you mean 'relu'"):
        ms["rellu"]


def test_a_stock_context_and_parser_take_the_dialect():
    context = Context()
    for dialect in (Builtin, Func, ms.dialect):
        context.load_dialect(dialect)
    text = """func.func @f(%x: tensor<2xf32>) {
      %0 = "ms.concat"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
      func.return
    }"""
    Parser(context, text).parse_module().verify()
    with pytest.raises(VerifyException, match="the shape rule gives float32"):
        Parser(context, text.replace("<4x", "<5x")).parse_module().verify()


def test_a_use_is_built_with_inferred_types_and_has_accessors():
    (x,) = Block(arg_types=[TensorType(f32, [2, 3])]).args
    use = ms["concat"].build([x, x], axis=1)
    assert isinstance(use, IRDLOperation) and isinstance(use, ms["concat"].op_class)
    assert use.tensors == (x, x) and use.axis == 1
    assert use.out.type == TensorType(f32, [2, 6])
    use.verify()
    with pytest.raises(OperatorError, match="concat: 'axis'"):
        ms["concat"].build([x, x], axis=2)
    with pytest.raises(OperatorError, match="concat: 'tensors' must be a list of SSA values"):
        ms["concat"].build(x)


def test_a_form_feed_does_not_shift_the_source_of_a_rule(tmp_path):
    source = tmp_path / "paged.py"
    source.write_text(
        "from opdialect import Dialect, Tensor\n\f\nmy = Dialect('my')\n\f\n"
        "@my.operator\ndef flat(x: Tensor) -> Tensor:\n    return Tensor((x.size,), x.dtype)\n"
    )
    assert opdialect.load(source)["flat"].infer(TensorSpec((2, 3), "float32"))[0].shape == (6,)


def every_kind(
    name: Tensor,
    operands: list[Tensor],
    results: Tensor | None = None,
    flag: bool = False,
    count: Unsigned = 0,
    rate: Annotated[float, Constraint(minimum=0, maximum=1)] = 0.5,
    fill: Number | None = None,
    mode: Literal["sum", "mean"] = "sum",
    dtype: DType = "int8",
    pads: list[list[int]] = ((0, 1),),
    extras: list[Any] = (1, "two"),
    from_: str = "é",
) -> tuple[Tensor, int]:
    return Tensor(name.shape, dtype)


def test_every_kind_of_argument_survives_text(tmp_path):
    operator = Dialect("my").operator(every_kind)
    path = tmp_path / "my.mlir"
    path.write_text(opdialect.emit(operator.library.module(), "mlir", opdialect.new_context()))
    loaded = opdialect.load(path)["every_kind"]
    assert loaded.definition.same_as(operator.definition)
    assert [argument.type_name for argument in loaded.arguments] == [
        *("tensor", "list<tensor>", "tensor?", "bool", "unsigned", "float", "number?", "enum"),
        *("dtype", "list<list<int>>", "list<any>", "string"),
    ]
    x = TensorSpec((2,), "float32")
    assert loaded.infer(x, [], **{"from": ""}) == (TensorSpec((2,), "int8"), None)
    for bad in ({"count": -1}, {"rate": float("nan")}, {"mode": "max"}, {"pads": [1]}):
        with pytest.raises(OperatorError, match=f"'{next(iter(bad))}'"):
            loaded.infer(x, [], **bad)


def test_names_that_an_operation_has_already_get_an_underscore():
    (x,) = Block(arg_types=[TensorType(f32, [2])]).args
    use = Dialect("my").operator(every_kind).build(x, [x, x])
    assert (use.name, use.name_, use.operands_, use.results_) == ("my.every_kind", x, (x, x), None)
    use.verify()


def test_an_imported_operator_is_unranked_until_it_gets_a_rule(tmp_path):
    path = tmp_path / "pad.yaml"
    path.write_text(
        "pad: {args: {x: {dtype: tensor}, by: {dtype: int, default: 1}},"
        " returns: {y: {dtype: tensor}}}"
    )
    pad, x = opdialect.load(path)["pad"], TensorSpec(("n",), "int8")
    assert pad.infer(x)[0].shape is None

    @pad.rule
    def _(x, by):
        return Tensor([size + 2 * by for size in x.shape], x.dtype)

    assert pad.infer(x) == (TensorSpec(("n+2",), "int8"),)


def test_two_definitions_of_one_operator_are_refused_at_both():
    my = Dialect("my")

    @my.operator(name="f")
    def first(x: Tensor) -> Tensor:
        return x

    @my.operator(name="f")
    def second(x: Tensor) -> Tensor:
        return Tensor((), x.dtype)

    with pytest.raises(DiagnosticError) as raised:
        my["f"]
    first_line, second_line = (each.location.line for each in raised.value.diagnostics)
    assert second_line == first_line + 4


def test_a_rule_is_what_was_loaded_even_if_its_file_changes(tmp_path):
    path = tmp_path / "ops.py"
    text = (
        "from opdialect import *\nmy = Dialect('my')\n"
        "@my.operator\ndef f(x: Tensor) -> Tensor:\n    return Tensor((1,), x.dtype)\n"
    )
    libraries = []
    for size in "12":
        path.write_text(text.replace("1", size))
        libraries.append(opdialect.load(path))
    shapes = [each["f"].infer(TensorSpec((), "bool"))[0].shape for each in libraries]
    assert shapes == [(1,), (2,)]


def test_a_public_name_keeps_all_its_operators_in_order():
    my = Dialect("public")

    @my.operator
    def scale_ext(x: Tensor, by: Tensor) -> Tensor:
        return x

    assert my.overloads == {"scale": (scale_ext,)}
    assert my.stubs().functional.scale is my.stubs().scale_ext

    @my.operator(function_name="scale")
    def scale_by_number_ext(x: Tensor, by: float) -> Tensor:
        return x

    assert my.overloads == {"scale": (scale_ext, scale_by_number_ext)}
    scale_by_number_ext.kernel(lambda x, by: x * by)
    assert my.stubs().functional.scale(np.ones(1), 2.0) == 2
