"""What GE's headers mean. tests/filecheck/transforms/lower-ge has the mistakes."""

import random

import pytest

from opdialect.diagnostics import Report
from opdialect.frontends import Source
from opdialect.frontends.ge import read_definitions
from opdialect.model.kinds import Kind

UNTIDY = r"""
#define REG_CUST_OP(x) \
  REG_OP(Cust##x)
#if 0
REG_OP(Disabled).OP_END_FACTORY_REG(Disabled)
#endif
// REG_OP(Commented)
/**
* @brief Mixes "x" and
* the rest. \n
* @par Inputs: it's (not closed
*/
REG_CUST_OP(Mix) \
    .INPUT(x, "T")  // a comment, with a ) in it
    .OPTIONAL_INPUT(dim, TensorType{(DT_INT64 DT_INT32， DT_INT64)})
    .OUTPUT(x, "U")
    .DYNAMIC_INPUT(else, ge::TensorType({TensorType:IndexNumberType(), DT_FLOAT32))
    .DYNAMIC_OUTPUT(rest, DT_BOOL)
    .DATATYPE(U, Promote({"T", "V"}))
    .DATATYPE(T, TensorType({DT_FLOAT16}))
    .DATATYPE(V, TensorType::({DT_FLOAT}))
    .REQUIRED_ATTR(dim, ListListInt)
    .ATTR(url, String, "a//b, (c")
    .GRAPH(body)
    .DYNAMIC_GRAPH(branches)
    .CUST_OP_END_FACTORY_REG(Mix);

DOMI_OP_SCHEMA(Pool).Input("x").Input("b", OpSchema::Optional).Output("y", OpSchema::Variadic)
    .Attr("window", AttributeType::UINTLIST, UintTuple{1, 2})
    .Attr("layout", AttributeType::STRING, "NHWC")
    .Attr("eps", AttributeType::FLOAT, static_cast<float>(1))
    .AttrRequired("mode", AttributeType::INT);
"""  # noqa: RUF001


def read(text):
    report = Report()
    definitions = read_definitions(Source("ops.h", text=text), report)
    return definitions, [str(diagnostic) for diagnostic in report.diagnostics]


def with_default(type_name, spelled):
    return read(f"REG_OP(A).ATTR(a, {type_name}, {spelled}).OP_END_FACTORY_REG(A)")


def test_an_untidy_header():
    (mix, _), diagnostics = read(UNTIDY)
    assert diagnostics == [
        "ops.h:17:72: warning: CustMix: GE has no 'DT_FLOAT32'; reading it as DT_FLOAT"
    ]
    assert [(port.name, port.variadicity, port.dtypes) for port in mix.operands] == [
        ("x", "single", ("float16",)),
        ("dim", "optional", ("int32", "int64")),
        ("else", "variadic", ("float32", "int32", "int64")),
    ]
    assert [port.dtypes for port in mix.results] == [("float32", "float16"), ("bool",)]
    dim, url = mix.attributes
    assert (dim.spelling, dim.type_name, dim.required) == ("dim", "list<list<int>>", True)
    assert url.default == "a//b, (c"
    assert [(graph.name, graph.depth) for graph in mix.regions] == [("body", 0), ("branches", 1)]
    assert (mix.doc, mix.location.line) == ('Mixes "x" and the rest.', 13)


def test_a_builder_chain():
    (_, pool), _ = read(UNTIDY)
    assert [port.variadicity for port in (*pool.operands, *pool.results)] == [
        *("single", "optional", "variadic")
    ]
    window, layout, eps, mode = pool.attributes
    assert (window.kind, window.default) == (Kind.UNSIGNED, (1, 2))
    assert (layout.default, repr(eps.default), mode.required) == ("NHWC", "1.0", True)


def test_a_header_reads_the_same_with_a_mark_and_crlf(tmp_path):
    (tmp_path / "ops.h").write_bytes(("\ufeff" + UNTIDY.replace("\n", "\r\n")).encode())
    assert read_definitions(Source(str(tmp_path)), Report()) == read(UNTIDY)[0]


@pytest.mark.parametrize(
    ("type_name", "spelled", "value"),
    [
        ("Float", "1e-5f", 1e-5),
        ("Float", "1.0 / 6", 0.16666667),
        ("Float", "1 / 2", 0.0),
        ("ListFloat", "{1.f / 4, 2,}", (0.25, 2.0)),
        ("Bool", "0", False),
        ("Int", "DT_INT32", 3),
        ("Int", "-7 / 2", -3),
        ("Int", "010", 8),
        ("ListInt", "{1 << 2 + 1, INT_MIN}", (8, -(2**31))),
        ("ListFloat", "{-FLT_MAX, FLT_EPSILON}", (-3.4028235e38, 1.1920929e-07)),
        ("Int", "0x1FLL", 31),
        ("Type", "ge::DT_BF16", "bfloat16"),
        ("ListInt", "ge::UNKNOWN_RANK", (-2,)),
        ("ListListInt", "{{}, {1}}", ((), (1,))),
        ("String", r'"a\"\n" "\xc3\xa9é"', 'a"\néé'),
        ("Tensor", "Tensor()", None),
    ],
)
def test_defaults(type_name, spelled, value):
    (definition,), diagnostics = with_default(type_name, spelled)
    assert diagnostics == []
    assert repr(definition.arguments[0].default) == repr(value)


@pytest.mark.parametrize(
    ("type_name", "spelled", "reason"),
    [
        ("Int", "2.5", "it is no int"),
        ("Int", "1 / 0", "divides by zero"),
        ("Int", "INT64_MAX * 2", "overflows"),
        ("Int", "(" * 99 + "1" + ")" * 99, "nested more than"),
        ("Int", "1+" * 9000 + "1", "longer than"),
        ("Int", "1 << 64", "0 to 63 bits"),
        ("Float", "1e300", "does not fit a float32"),
        ("Bool", "2", "it is no bool"),
        ("ListInt", "1", "expected a list"),
        ("Type", "DT_FLAOT", "did you mean 'DT_FLOAT'"),
        ("String", r'"\q"', "unknown escape"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_defaults(type_name, spelled, reason):
    _, (diagnostic,) = with_default(type_name, spelled)
    assert reason in diagnostic


def test_a_damaged_header_gives_definitions_or_located_errors():
    draw = random.Random(7)
    pieces = [*'(){}",.;\\/*#\n0-', "", "REG_OP(", "/*", "1e999", "static_cast<", ".ATTR("]
    refused = 0
    for _ in range(1500):
        text = UNTIDY
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(text))
            text = text[:at] + draw.choice(pieces) + text[at + draw.randint(0, 6) :]
        _, diagnostics = read(text)
        assert all(line.startswith("ops.h:") for line in diagnostics), text
        refused += any(": error: " in line for line in diagnostics)
    assert 500 < refused < 1500


@pytest.mark.parametrize("piece", ["REG_OP(", "/*", '\\"', "(", " ", "'", "#\\\n", ".INPUT(x,"])
def test_repeated_openings_end_in_an_error(piece):
    _, diagnostics = read("REG_OP(A)" + piece * 20_000)
    assert any(": error: " in line for line in diagnostics)


def test_a_brief_ends_with_its_comment():
    (only,), _ = read("/**\n * @brief Adds.\n */\nREG_OP(A).OP_END_FACTORY_REG(A)")
    assert only.doc == "Adds."
