import json
from itertools import count

import pytest

import opdialect
from opdialect.cli.main import main

HEADER = """
from typing import Annotated, Literal
from opdialect import *
my = Dialect({dialect!r})
"""
_numbers = count()


@pytest.fixture
def source(tmp_path):
    def write(signature="x: Tensor", body="return x", options="", rest="", name="f"):
        path = tmp_path / f"v{(number := next(_numbers))}.py"
        text = f"@my.operator({options})\ndef {name}({signature}) -> Tensor:\n    {body}\n{rest}\n"
        path.write_text(HEADER.format(dialect=f"v{number}") + text)
        return str(path)

    return write


def bounded(kind, **constraints):
    return f"Annotated[{kind}, Constraint(**{constraints})]"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x: Tensor", "x: Tensor, scale: float = 1.0"),
        ("x: Tensor, n: int", "x: Tensor, n: int = 2"),
        ("x: Tensor, n: int", "x: Tensor, n: float | None"),
        ("x: FloatTensor", "x: TensorOrNumber"),
        ("x: Tensor, m: Literal['a']", "x: Tensor, m: Literal['b', 'a']"),
        ("x: Tensor, n: tuple[int, ...] = (1,)", "x: Tensor, n: tuple[int, ...] = 1"),
        ("x: Tensor, v: float = float('nan')", "x: Tensor, v: float = float('nan')"),
    ],
)
def test_additions_pass(source, old, new):
    assert opdialect.diff(source(old), source(new)) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a: int", "b: int", "'a' is renamed to 'b'"),
        ("a: int, b: int", "b: int, a: int", "'a' moves from position 2 to 3"),
        ("a: int = 0", "b: int = 0, a: int = 0", "'a' moves from position 2 to 3"),
        ("a: int = 0", "", "the argument 'a' is removed"),
        ("", "a: int", "the new argument 'a' is required"),
        ("a: int = 0", "a: int", "'a' loses its default of 0"),
        ("a: float", "a: int", "'a' changes from float to int"),
        ("a: Tensor | None", "a: Tensor", "'a' changes from tensor? to tensor"),
        ("a: Literal['u', 'v']", "a: Literal['u']", "'a' no longer takes the values v"),
        ("a: str", "a: Literal['u']", "'a' now takes only the values u"),
        ("a: int", f"a: {bounded('int', minimum=0)}", "'a' must now be at least 0"),
        ("a: Tensor", f"a: {bounded('Tensor', ranks=(2,))}", "'a' now takes only the ranks 2"),
        ("a: TensorOrNumber", "a: Tensor", "'a' can no longer be given as number"),
    ],
)
def test_a_changed_argument_breaks(source, old, new, message):
    changes = opdialect.diff(source(f"x: Tensor, {old}"), source(f"x: Tensor, {new}"))
    assert changes[0].message == message


def test_narrower_dtypes_come_with_a_call(source):
    narrow = f"x: {bounded('Tensor', dtypes=('float16', 'float32', 'float64'))}"
    (change,) = opdialect.diff(source("x: FloatTensor"), source(narrow))
    assert change.message == "'x' no longer takes the dtypes bfloat16"
    assert change.example.call == "f(opdialect.TensorSpec((), 'bfloat16'))"


@pytest.mark.parametrize("options", ["inplace='x'", "view='x'", "differentiable=False"])
def test_changed_effects_break(source, options):
    assert {change.kind for change in opdialect.diff(source(), source(options=options))} == {
        "effect"
    }


def test_a_changed_default_is_shown_by_the_rule(source):
    body = "return Tensor((x.shape[axis],), x.dtype)"
    old, new = (source(f"x: Tensor, axis: int = {axis}", body) for axis in (0, -1))
    (change,) = opdialect.diff(old, new)
    assert (change.kind, change.argument) == ("default", "axis")
    assert "axis" not in change.example.call
    assert change.example.before != change.example.after


def test_a_changed_default_is_shown_by_the_kernels_where_shapes_agree(source):
    body = "require(-x.ndim <= axis < x.ndim, 'axis'); return x"
    kernel = "f.kernel(lambda x, axis: x.cumsum(axis, x.dtype))"
    old, new = (source(f"x: FloatTensor, axis: int = {n}", body, rest=kernel) for n in (0, -1))
    (change,) = opdialect.diff(old, new)
    assert change.example.before.startswith("np.array([[")
    assert change.example.before != change.example.after


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("require(x.size <= 1000000, 'too large'); return x", "refused: too large"),
        ("require(x.ndim <= 7, 'too deep'); return x", "refused: too deep"),
        ("return Tensor((0,), x.dtype) if n == 77 and x.ndim == 3 else x", "[0]"),
        ("return Tensor(x.shape, 'int8' if x.dtype == 'uint16' else x.dtype)", "int8[]"),
    ],
)
def test_a_changed_rule_is_shown_by_a_call(source, body, shown):
    (change,) = opdialect.diff(source("x: Tensor, n: int"), source("x: Tensor, n: int", body))
    assert change.kind == "rule"
    assert change.example.after.endswith(shown)


def test_a_rule_may_be_rewritten_or_take_more(source):
    strict = source(body="require(x.ndim > 0, 'x'); return Tensor(x.shape[::-1], x.dtype)")
    lenient = source(body="return Tensor([n for n in reversed(x.shape)], x.dtype)")
    assert opdialect.diff(strict, lenient) == []
    assert [change.kind for change in opdialect.diff(lenient, strict)] == ["rule"]


def test_plain_irdl_constraints_are_compared(tmp_path):
    def irdl(name, options, second="%t"):
        (path := tmp_path / f"{name}.mlir").write_text(f"""
            irdl.dialect @{name} {{ irdl.operation @f {{
              %a = irdl.is i32
              %b = irdl.is i64
              %t = irdl.any_of({options})
              %u = irdl.any_of({options})
              irdl.operands(x: %t, y: {second})
            }} }}""")
        return path

    free, tied, narrow = irdl("a", "%a, %b", "%u"), irdl("b", "%a, %b"), irdl("c", "%a")
    assert opdialect.diff(narrow, tied) == opdialect.diff(tied, free) == []
    assert opdialect.diff(free, tied)[0].message == "'y' must now match 'x'"
    assert opdialect.diff(tied, narrow)[0].message == "'x' has a narrower IRDL constraint"


def test_the_command_exits_with_1_and_offers_json(source, capsys):
    old, renamed = source(name="scale"), source(name="scaled")
    assert main(["diff", old, old]) == 0
    assert capsys.readouterr().out == "no breaking changes\n"
    assert main(["diff", old, renamed]) == 1
    assert "scale: the operator is removed; is it now 'scaled'?" in capsys.readouterr().out
    assert main(["diff", source(), source("x: FloatTensor"), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    (change,) = report["changes"]
    assert (report["compatible"], change["operator"], change["argument"]) == (False, "f", "x")
    assert change["example"]["after"].startswith("refused") and change["location"]["line"] == 5


def test_a_report_for_review(tmp_path, capsys):
    def operator(name, arguments, extra=""):
        listed = "".join(f"    {each}: {{dtype: tensor}}\n" for each in arguments)
        return f"{name}:\n  args:\n{listed}  returns: {{out: {{dtype: tensor}}}}\n{extra}"

    group = "  args_signature: {dtype_group: '(a, b)'}\n"
    no_gpu = "  dispatch: {enable: True, GPU: None}\n"
    old = operator("mix", "abcd", group) + operator("gone", "x") + operator("tanh_old", "xy")
    new = operator("mix", "anbcd", no_gpu) + operator("gone2", "uv") + operator("fresh", "xy")
    for name, text in (("old", old), ("new", new)):
        (tmp_path / f"{name}.yaml").write_text(text)
    assert main(["diff", str(tmp_path / "old.yaml"), str(tmp_path / "new.yaml")]) == 1
    lines = [line.rpartition("error: ")[2] for line in capsys.readouterr().out.splitlines()]
    assert lines == [
        "mix: 3 breaking changes",
        "  'b' moves from position 2 to 3, with the 2 arguments after it, "
        "to make room for the new 'n'",
        "  the new argument 'n' is required",
        "  'a' and 'b' are no longer promoted to one dtype",
        "gone: the operator is removed",
        "tanh_old: the operator is removed; is it now 'fresh'?",
        "2 new operators: fresh, gone2",
        "5 breaking changes in 3 operators",
    ]
