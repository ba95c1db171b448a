"""What MindSpore's YAML means. tests/filecheck/frontends/mindspore has the mistakes."""

import math
import random
import textwrap

import pytest

from opdialect import load
from opdialect.diagnostics import DiagnosticError, Report
from opdialect.frontends import Source
from opdialect.frontends.mindspore import read_definitions
from opdialect.model.definition import ABSENT
from opdialect.model.kinds import Kind
from opdialect.model.limits import YAML_NESTING

SCALE = """\
scale:
  args:
    input: {dtype: tensor}
    factor:
      dtype: %s
      default: %s
  returns:
    output: {dtype: tensor}
"""


def read(text):
    report = Report()
    definitions = read_definitions(Source("ops.yaml", text=textwrap.dedent(text)), report)
    return definitions, [str(diagnostic) for diagnostic in report.diagnostics]


def only(text):
    (definition,), diagnostics = read(text)
    assert diagnostics == []
    return definition


@pytest.mark.parametrize(
    ("dtype", "spelled", "value"),
    [
        ("float", "1e-5", 1e-5),
        ("float", "-.inf", -math.inf),
        ("float", "float('-inf')", -math.inf),
        ("int", "-9223372036854775808", -(2**63)),
        ("int", "0x10", 16),
        ("int", "None", None),
        ("int", "null", None),
        ("Bool", "false", False),
        ("number", "1", 1),
        ("tensor", "0", 0),
        ("tuple[int]", "1", 1),
        ("TUPLE[ int ]", "(-2, -1)", (-2, -1)),
        ("list[int]", "[1, 2]", (1, 2)),
        ("tuple[int]", "()", ()),
        ("str", "\"'mean'\"", "mean"),
        ("str", "mean", "mean"),
        ("str", "'a\", b\\'", 'a", b\\'),
        ("str", "é", "é"),
        ("str", '""', ""),
        ("str", '"3"', "3"),
        ("TypeId", "mstype.bool_", "bool"),
        ("typeid", "mstype.Float32", "float32"),
    ],
)
def test_defaults_are_typed_values(dtype, spelled, value):
    factor = only(SCALE % (dtype, spelled)).argument("factor")
    assert repr(factor.default) == repr(value)
    assert factor.optional == (value is None)


@pytest.mark.parametrize(
    ("dtype", "spelled"),
    [
        ("int", "1.5"),
        ("int", "True"),
        ("int", "9223372036854775808"),
        ("int", "1 + 1"),
        ("int", "9" * 5000),
        ("int", "-" * 9000 + "1"),
        ("bool", "1"),
        ("float", "\"'1'\""),
        ("str", "3"),
        ("str", "get_mode()"),
        ("tensor", "(1, 2)"),
        ("tuple[int]", "(1, None)"),
        ("tuple[int]", "(" * 500 + ")" * 500),
        ("TypeId", "mstype.float33"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_default_is_one_error_at_its_own_line(dtype, spelled):
    _, (diagnostic,) = read(SCALE % (dtype, spelled))
    assert diagnostic.startswith("ops.yaml:6:16: error: scale: bad default")


def test_a_default_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    _, diagnostics = read(SCALE % ("int", f"open({str(marker)!r}, 'w').write('')"))
    assert "never evaluated" in diagnostics[0]
    assert not marker.exists()


def test_python_does_not_warn_of_a_malformed_default(recwarn):
    _, (diagnostic,) = read(SCALE % ("int", "1if"))
    assert "bad default" in diagnostic
    assert not recwarn


def test_any_default_gives_a_value_or_a_located_error():
    pieces = [*"()[],-+.'\"\\ 019ejx_:#*&é", "None", "True", "inf", "mstype.", "int8", "float("]
    draw = random.Random(2)
    accepted = 0
    for _ in range(1500):
        dtype = draw.choice(["int", "float", "str", "tuple[int]", "TypeId", "tensor", "any"])
        spelled = "".join(draw.choices(pieces, k=draw.randint(1, 5)))
        definitions, diagnostics = read(SCALE % (dtype, spelled))
        assert all(line.startswith("ops.yaml:") for line in diagnostics), spelled
        if not diagnostics:
            accepted += 1
            assert definitions[0].argument("factor").default is not ABSENT, spelled
    assert 100 < accepted < 1400


def test_python_literals_read_back_unchanged():
    draw = random.Random(3)
    for _ in range(200):
        dtype, value = draw.choice(
            [
                ("float", draw.uniform(-1, 1) * 10.0 ** draw.randint(-300, 300)),
                ("tuple[int]", tuple(draw.sample(range(-(2**40), 2**40), draw.randint(0, 3)))),
                ("str", "".join(draw.choices("a'\"\\\n, é#:", k=draw.randint(0, 6)))),
            ]
        )
        quoted = "'" + repr(value).replace("'", "''") + "'"
        assert only(SCALE % (dtype, quoted)).argument("factor").default == value


def test_effects_names_and_dispatch():
    definition = only("""
        my_FFT:
          args:
            n: {dtype: int, prim_init: True, arg_handler: str_to_enum, default: "'full'"}
            x: {dtype: Tensor, type_cast: "number, List[Int]"}
            y: {dtype: "tuple[tensor]", default: None}
            k: {dtype: "tuple[int]", arg_handler: to_pair, default: 1}
          args_signature: {rw_write: y, rw_read: x, dtype_group: "(x, y),(k)"}
          returns:
            out: {dtype: tensor, inplace: x}
          view: True
          function: {name: fft, disable: True}
          dispatch: {enable: True, is_comm_op: True, GPU: None, Ascend: FftAscend}
          labels: {side_effect_mem: True, engine: "'PS'"}
    """)
    n, x, y, k = definition.arguments
    assert (n.kind, n.handler, n.default, n.mindspore.prim_init) == (Kind.ENUM, None, "full", True)
    assert (x.casts, x.written, x.labels) == (("number", "list[int]"), True, (("rw_read", True),))
    assert (y.type_name, y.written, k.handler) == ("list<tensor>?", True, "to_pair")
    assert definition.dtype_groups == (("x", "y"), ("k",))
    assert (definition.effects.view, definition.results[0].inplace) == ("x", "x")
    assert (definition.class_name, definition.function_name) == ("MyFft", "fft")
    assert (
        definition.effects.collective
        and definition.dispatch
        and not definition.mindspore.has_function
    )
    assert definition.devices == (("Ascend", "FftAscend"), ("GPU", None))
    assert definition.labels == (("side_effect_mem", True), ("engine", "PS"))
    assert (x.location.line, definition.results[0].location.line) == (5, 10)


def test_keys_of_later_releases():
    definition = only("""
        fused:
          args:
            a: {dtype: int, disable_tensor_to_scalar: True}
            b: {dtype: float, arg_handler: _scalar_tensor_to_float}
          returns: {out: {dtype: tensor}}
          graph_view: True
          bprop_expander: False
          composite: True
          non-differentiable: True
          gen_opapi: {exec: aclnnFused, out: {size: a}}
          dispatch: {InternalOpAscend: AutoGen, meta: None}
    """)
    assert dict(definition.labels) == {
        "graph_view": True,
        "bprop_expander": False,
        "composite": True,
        "gen_opapi.exec": "aclnnFused",
        "gen_opapi.out.size": "a",
        "InternalOpAscend": "AutoGen",
    }
    assert not definition.differentiable and not definition.dispatch
    assert definition.devices == (("meta", None),)
    assert definition.argument("b").casts == ("tensor",)


def test_anchors_merges_and_several_documents():
    (first, second, third), diagnostics = read("""
        first: &unary
          args: {x: &tensor {dtype: tensor}}
          returns: {y: *tensor}
        second:
          <<: *unary
          dispatch: {enable: True}
        ---
        third: {args: {}, returns: {}}
    """)
    assert diagnostics == []
    assert second.arguments == first.arguments and second.dispatch and third.name == "third"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n " + "- " * 100_000, f"nested more than {YAML_NESTING}"),
        ("a: &n0 []\n" + "".join(f"a: &n{i + 1} [*n{i}]\n" for i in range(99)), "nested more"),
        (
            "a: &n0 x\n" + "".join(f"a: &n{i + 1} [{f'*n{i},' * 9}]\n" for i in range(12)),
            "aliases stand for more than",
        ),
        ("a: &loop [*loop]", "no complete anchor"),
        ("a: !!python/object/apply:os.getcwd []", "is not supported"),
        ("a: é\x00", "ops.yaml:1:5: error: invalid YAML"),
    ],
    ids=["lists", "chained aliases", "multiplied aliases", "cycle", "tag", "control"],
)
def test_limits(text, message):
    _, (diagnostic,) = read(text)
    assert message in diagnostic


def test_a_folder_is_sorted_by_content_and_read_as_people_save_it(tmp_path):
    (tmp_path / "doc").mkdir()
    saved = "\ufeff" + (SCALE % ("int", "2")).replace("\n", "\r\n")
    (tmp_path / "doc" / "anything.YAML").write_bytes(saved.encode())
    (tmp_path / "scale_op.yaml").write_bytes("scale:\n  description: Échelle.\n".encode())
    (tmp_path / "empty.yaml").write_text("# nothing yet\n")
    (tmp_path / "._scale_op.yaml").write_bytes(b"\x00\x05\x16\xff")
    report = Report()
    (definition,) = read_definitions(Source(str(tmp_path), "mine"), report)
    assert report.diagnostics == []
    assert (definition.op_name, definition.doc) == ("mine.scale", "Échelle.")


def test_a_folder_without_yaml_is_an_error(tmp_path):
    with pytest.raises(DiagnosticError, match=r"holds no \.yaml file"):
        read_definitions(Source(str(tmp_path)), Report())


def test_a_no_break_space_is_named(tmp_path):
    path = tmp_path / "pasted.yaml"
    path.write_text("f:\n  args:\n    x:\n      dtype:\N{NO-BREAK SPACE}tensor\n", encoding="utf-8")
    with pytest.raises(DiagnosticError, match="has a no-break space"):
        load(path)
