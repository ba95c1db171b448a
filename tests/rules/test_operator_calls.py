"""An operator that a rule calls takes, promotes and refuses what it does outside a rule."""

import os
import random
from dataclasses import replace
from typing import Annotated, Literal

import pytest

import opdialect
from opdialect import (
    Constraint,
    DiagnosticError,
    Dialect,
    DType,
    Library,
    Number,
    OperatorError,
    Tensor,
    TensorSpec,
    Unsigned,
)
from opdialect.model.definition import Argument, Definition, Result
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema
from opdialect.runtime.source import register_source

ms = opdialect.load("ms")
DTYPES = ["float32"] * 4 + ["float16", "float64", "int32", "int64", "uint8", "bool", "uint32"]
NUMERIC = (Kind.BOOL, Kind.INT, Kind.UNSIGNED, Kind.FLOAT, Kind.NUMBER)
STEP = int(os.environ.get("OPDIALECT_EVERY_NTH_OPERATOR", "12"))


def caller(operator, arguments, constants):
    """An operator with no constraints of its own, whose rule passes its arguments on."""
    names = [each.name for each in arguments]
    passed = [repr(constants[name]) if name in constants else name for name in names]
    text = f"def rule({', '.join(names)}):\n    return callee({', '.join(passed)})\n"
    file, namespace = f"<caller of {operator.name} {hash(text)}>", {"callee": operator}
    register_source(text, file)
    exec(compile(text, file, "exec"), namespace)
    results = [
        Result(each.name, depth=each.depth, optional=each.optional)
        for each in operator.definition.tensor_results
    ]
    definition = Definition("outer", "caller", tuple(arguments), tuple(results))
    outer = Library("outer", [Schema(definition)])["caller"]
    outer.rule(namespace["rule"])
    return outer


def loosened(argument, position, draw, changes_type):
    kind = {Kind.UNSIGNED: Kind.INT, Kind.ENUM: Kind.STRING, Kind.DTYPE: Kind.STRING}
    plain = Argument(f"a{position}", kind.get(argument.kind, argument.kind), argument.depth)
    plain = replace(plain, optional=argument.optional)
    if changes_type and draw.random() < 0.5 and (argument.kind in NUMERIC or argument.takes_number):
        depth = 0 if argument.accepted_casts or argument.handler else argument.depth
        # A wrong type is a mistake in the rule, even where the value happens to be None.
        optional = argument.optional and depth == argument.depth
        return replace(plain, kind=Kind.NUMBER, depth=depth, optional=optional)
    return plain


def drawn(given, declared, draw, like):
    if given.optional and draw.random() < 0.4:
        return None
    if given.depth:
        if isinstance(declared.default, tuple) and draw.random() < 0.5:
            return declared.default
        member = replace(given, depth=given.depth - 1, optional=False)
        return tuple(drawn(member, declared, draw, like) for _ in range(draw.choice([1, 2, 2, 4])))
    if given.kind is Kind.TENSOR:
        shape = like.shape if draw.random() < 0.8 else like.shape[1:]
        dtype = like.dtype if draw.random() < 0.7 else draw.choice(declared.dtypes or DTYPES)
        return TensorSpec(shape, dtype)
    strings = declared.choices or declared.dtypes or ["float32", "int64"]
    return draw.choice(
        {
            Kind.BOOL: [False, True],
            Kind.INT: [-1, 0, 1, 1, 1, 2],
            Kind.FLOAT: [-1.0, 0.0, 0.5, 0.5, 2.0],
            Kind.NUMBER: [True, 0, 1, 1, 2, 0.5],
            Kind.STRING: [*strings, *strings, "wrong"],
        }.get(given.kind, [1])
    )


def outcome(operator, values, positions=None):
    try:
        results = operator.infer(*values)
    except OperatorError:
        return "refused"
    return [results[at] for at in positions or range(len(results))]


def compare(operator, seed, calls=30):
    """Returns how many of the calls were valid."""
    draw, declared, valid = random.Random(f"{operator.name} {seed}"), operator.arguments, 0
    tensors = [at for at, each in enumerate(operator.results) if each.kind is Kind.TENSOR]
    arguments = [loosened(each, at, draw, seed > 0) for at, each in enumerate(declared)]
    constants = {}
    if seed == 2:
        numbers = (each for each in arguments if each.kind is Kind.NUMBER and not each.depth)
        constants = {each.name: draw.choice([1, 2.5, 300, 1e30]) for each in numbers}
    try:
        outer = caller(operator, arguments, constants)
        assert outer.schema.rule is not None
    except DiagnosticError:
        outer = None  # Then no such call may be valid.
    for _ in range(calls):
        shape = [draw.choice([1, 2, 2, 4]) for _ in range(draw.choice([0, 1, 2, 2, 3, 4, 4]))]
        like = TensorSpec(shape, draw.choice(DTYPES))
        values = [drawn(*pair, draw, like) for pair in zip(arguments, declared, strict=True)]
        direct = [constants.get(each.name, x) for each, x in zip(arguments, values, strict=True)]
        expected = outcome(operator, direct, tensors)
        assert (outcome(outer, values) if outer else "refused") == expected, (operator, direct)
        valid += expected != "refused"
    return valid


def test_built_in_operators_agree_inside_and_outside_a_rule():
    operators = [ms[name] for name in sorted(ms)[::STEP]]
    operators = [each for each in operators if each.schema.rule and each.definition.tensor_results]
    valid = [compare(operator, seed) for operator in operators for seed in range(3)]
    assert sum(map(bool, valid)) > len(valid) / 2


my = Dialect("my")


@my.operator(dtype_groups=[("total", "x", "extras", "bias", "scale")], inplace="total")
def grouped(
    total: Tensor,
    x: Annotated[Tensor | float, Constraint(ranks=(0, 2))],
    extras: list[Annotated[Tensor, Constraint(dtypes=("float32", "float64", "int64"))]],
    bias: Tensor | float | None = None,
    scale: Number | None = None,
) -> Tensor:
    return Tensor([x.ndim, len(extras), 0 if bias is None else 1], extras[0].dtype)


@my.operator
def settings(
    x: Annotated[Tensor, Constraint(casts=("float",))],
    window: Annotated[tuple[int, ...], Constraint(handler="to_kernel_size", minimum=0)],
    count: Annotated[Unsigned, Constraint(maximum=1, casts=("float",))],
    flag: Annotated[bool, Constraint(casts=("int",))],
    mode: Literal["sum", "mean"],
    dtype: DType | None,
) -> Tensor:
    return Tensor([*window, count, flag, mode == "sum"], dtype or x.dtype)


@pytest.mark.parametrize("operator", [grouped, settings], ids=lambda each: each.name)
def test_every_step_agrees(operator):
    assert sum(compare(operator, seed, 80) for seed in range(8)) > 20


def test_a_refusal_names_the_operator_that_was_called():
    @my.operator
    def soft(x: Tensor) -> Tensor:
        return ms["gelu"](x)

    with pytest.raises(OperatorError, match=r"soft: gelu: 'input' must have dtype .*, got int8"):
        soft.infer(TensorSpec((2,), "int8"))
    assert soft.infer(TensorSpec(("n", None), "float16")) == (TensorSpec(("n", None), "float16"),)


def test_a_value_of_the_wrong_type_is_refused_at_its_line():
    @my.operator
    def joined(x: Tensor, axis: float) -> Tensor:
        return ms["concat"]([x, x], axis)

    with pytest.raises(DiagnosticError, match="concat: 'axis' must be an int, got float"):
        joined.infer(TensorSpec((2,), "int8"), 0)


def test_a_tensor_stands_for_a_number_only_where_the_rule_does_not_read_it():
    @my.operator
    def repeated(x: Tensor, times: Annotated[int, Constraint(casts=("tensor",))]) -> Tensor:
        return Tensor([times], x.dtype)

    @my.operator
    def filled(x: Tensor, value: Annotated[float, Constraint(casts=("tensor",))]) -> Tensor:
        return x

    @my.operator
    def reads(x: Tensor) -> Tensor:
        return repeated(x, x)

    @my.operator
    def ignores(x: Tensor) -> Tensor:
        return filled(x, x)

    x = TensorSpec((), "int64")
    assert ignores.infer(x) == (x,)
    with pytest.raises(DiagnosticError, match="a rule cannot see what a tensor holds"):
        reads.infer(x)


def test_a_rule_that_calls_its_own_operator_is_refused():
    @my.operator
    def endless(x: Tensor) -> Tensor:
        return endless(x)

    with pytest.raises(DiagnosticError, match="calls 'endless' itself"):
        endless.infer(TensorSpec((), "int8"))
