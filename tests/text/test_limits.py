import pytest

from opdialect import DiagnosticError, parse
from opdialect.diagnostics.locations import location_of
from opdialect.model import limits
from opdialect.text.printer import print_module

END = "}) : () -> ()\n"
CLOSE = f'{END}"test.termop"() : () -> ()\n'


def regions(depth):
    return '"test.op"() ({\n' * depth + '"test.termop"() : () -> ()\n' + CLOSE * (depth - 1) + END


def with_attribute(text):
    return f'"test.op"() {{a = {text}}} : () -> ()\n'


def test_nesting_up_to_the_limit_reads_and_prints():
    parse(print_module(parse(regions(limits.REGION_NESTING)), generic=True))
    print_module(parse(with_attribute(f"tensor<{'1x' * limits.RANK}f32>")))
    depth = limits.ATTRIBUTE_NESTING
    print_module(parse(with_attribute("[" * depth + "]" * depth)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (regions(limits.REGION_NESTING + 1), "regions are nested deeper than the limit of 100"),
        (with_attribute(f"tensor<{'1x' * 65}f32>"), "more than the limit of 64 dimensions"),
        (with_attribute(f"vector<{'1x' * 50_000}f32>"), "more than the limit of 64 dimensions"),
        (regions(50_000), "regions are nested deeper than the limit of 100"),
        (with_attribute("[" * 50_000), "attributes are nested deeper than the limit of 50"),
        (with_attribute("tuple<" * 50_000), "attributes are nested deeper than the limit of 50"),
        (with_attribute(f"dense<{'[' * 50_000}> : tensor<i8>"), "nested too deeply"),
        (
            "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(500)),
            "attributes are nested deeper than the limit of 50",
        ),
        (
            "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(40)),
            "expands to more than the limit of 1,000,000 characters",
        ),
    ],
    ids=[
        "regions",
        "rank",
        "huge rank",
        "many regions",
        "arrays",
        "types",
        "dense",
        "alias depth",
        "alias size",
    ],
)
def test_input_past_a_limit_gets_one_message(text, message):
    with pytest.raises(DiagnosticError) as raised:
        parse(text)
    (diagnostic,) = raised.value.diagnostics
    assert message in diagnostic.message


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ('"n+"', r":1:49: error: 'n\+' is no size"),
        ('"n", "m"', ":1:18: error: .* must name 1 size"),
    ],
)
def test_sizes_are_checked_where_no_operator_reads_them(sizes, message):
    with pytest.raises(DiagnosticError, match=message):
        parse(f"func.func @f(%x: tensor<?xf32, #shapecalc.sizes<{sizes}>>) {{ func.return }}")


def test_long_lists_read_as_short_ones_do():
    rows = [[row * 0.25 - column for column in range(30)] for row in range(4)]
    (op,) = parse(with_attribute(f"dense<{rows}> : tensor<4x30xf32>")).ops
    assert [*op.attributes["a"].get_values()] == [value for row in rows for value in row]
    for wrong_type in (
        "tensor<30x4xf32>",
        "tensor<120xf32>",
        "tensor<4x30x1xf32>",
        "tensor<4x30xi8>",
    ):
        with pytest.raises(DiagnosticError):
            parse(with_attribute(f"dense<{rows}> : {wrong_type}"))


def test_equal_text_gives_one_object():
    line = '"test.op"() {a = [1, 2], b = NUMBER} : () -> tensor<2xf32, ["n"]>\n'
    first, second = parse(line.replace("NUMBER", "1") + line.replace("NUMBER", "2")).ops
    assert first.attributes["a"] is second.attributes["a"]
    assert first.results[0].type is second.results[0].type


def test_locations_survive_cloning_and_explicit_ones_win():
    text = '\n  "test.op"() : () -> ()\n"test.op"() : () -> () loc("model.py":7:3)'
    places = [str(location_of(op)) for op in parse(text, name="a.mlir").clone().ops]
    assert places == ["a.mlir:2:3", "model.py:7:3"]
